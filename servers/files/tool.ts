// What the file tools share: strict arguments, signs of life, and system errors in plain words.
import { basename, dirname } from "node:path";
import { defineTool, type Tool, type z } from "toolhelm/server";
import { namesIn } from "../../src/platform/files.ts";
import { foldPath } from "../../src/policy/sensitive-paths.ts";
import { isScratch } from "../../src/undo/scratch.ts";
import { shown } from "./scope.ts";

const PROGRESS_MS = 1000;
const REASONS: Record<string, string> = {
  ENOENT: "does not exist. Use list to see what does.",
  ENOTDIR: "treats a file as a folder.",
  EACCES: "is closed to this user by its permissions.",
  EXDEV: "is on another disk, and move works within one. Use copy, and then delete.",
  EROFS: "is on a read-only disk, or outside what the sandbox may write.",
};

export function fileTool<Input extends z.ZodObject>(tool: Tool<Input> & { input: Input }): Tool {
  return defineTool({
    ...tool,
    // A misspelt argument must not be dropped in silence.
    input: tool.input.strict(),
    async run(args, context) {
      // Holds off the caller's timeout while a large tree is searched, hashed or copied.
      const alive = setInterval(() => context.progress(performance.now()), PROGRESS_MS);
      try {
        return await tool.run(args as z.output<Input>, context);
      } catch (error) {
        const { code = "", path } = error as NodeJS.ErrnoException;
        if (!path || !REASONS[code]) throw error;
        throw new Error(
          `${shown(usersPart(path))} ${(code === "ENOENT" && misspelling(path)) || REASONS[code]}`,
        );
      } finally {
        clearInterval(alive);
      }
    },
  });
}

/** For a name that a list shows as it was typed here, though it has other characters. */
function misspelling(path: string): string | undefined {
  const name = basename(path);
  const alike = namesIn(dirname(path)).find((other) => foldPath(other) === foldPath(name));
  if (alike === name && name.includes("\ufffd"))
    return "has a name that is not UTF-8. The user must rename it.";
  if (alike === undefined || alike === name) return undefined;
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `does not exist, but ${JSON.stringify(alike).replace(/[^ -~]/g, escaped)} does. Give the name exactly so.`;
}

/** The folder, where the path is that of a lock or a draft in it. */
function usersPart(path: string): string {
  for (let part = path; part !== dirname(part); part = dirname(part))
    if (isScratch(basename(part))) return dirname(part);
  return path;
}
