// What the file tools share: strict arguments, and system errors in plain words.
import { defineTool, type Tool, type z } from "toolhelm/server";
import { shown } from "./scope.ts";

const REASONS: Record<string, string> = {
  ENOENT: "does not exist. Use list to see what does.",
  ENOTDIR: "treats a file as a folder.",
  EACCES: "is closed to this user by its permissions.",
  EXDEV: "is on another disk, and move works within one.",
};

export function fileTool<Input extends z.ZodObject>(tool: Tool<Input> & { input: Input }): Tool {
  return defineTool({
    ...tool,
    // A misspelt argument must not be dropped in silence.
    input: tool.input.strict(),
    async run(args, context) {
      try {
        return await tool.run(args as z.output<Input>, context);
      } catch (error) {
        const { code = "", path } = error as NodeJS.ErrnoException;
        throw path && REASONS[code] ? new Error(`${shown(path)} ${REASONS[code]}`) : error;
      }
    },
  });
}
