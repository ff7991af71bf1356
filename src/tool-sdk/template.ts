// The file that `toolhelm new` writes.

export function moduleTemplate(name: string): string {
  return `// Each export is a tool. Try one: toolhelm call ${name.replace(/[^\w.-]/g, "_")}.greet name=Ada
import { defineTool, z } from "toolhelm/server";

export const greet = defineTool({
  description: "Greet someone by name.",
  input: z.object({ name: z.string().describe("Who to greet.") }),
  // Take this out if the tool changes anything.
  readOnly: true,
  // Return a string or any JSON value. Throw to report an error to the model.
  run: ({ name }) => \`Hello, \${name}!\`,
});
`;
}
