// Writes config/agent.schema.json from the zod schema. With --print, prints it instead.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const source = `
  import * as z from "zod";
  import { configSchema } from "../src/config/schema.ts";
  export default z.toJSONSchema(configSchema, { io: "input", target: "draft-7" });`;
const [bundle] = buildSync({
  stdin: { contents: source, resolveDir: fileURLToPath(new URL(".", import.meta.url)) },
  bundle: true,
  format: "esm",
  write: false,
}).outputFiles;
const { default: schema } = await import(
  `data:text/javascript;base64,${Buffer.from(bundle.contents).toString("base64")}`
);

// The two allow… keys tell VS Code that a config may hold what toolhelm's parser takes.
const published = { title: "toolhelm agent", allowComments: true, allowTrailingCommas: true, ...schema };
const text = `${JSON.stringify(published, null, 2)}\n`;
if (process.argv.includes("--print")) process.stdout.write(text);
else writeFileSync(new URL("../config/agent.schema.json", import.meta.url), text);
