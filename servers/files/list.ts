// The list tool.
import { lstatSync } from "node:fs";
import { z } from "toolhelm/server";
import { matching } from "./patterns.ts";
import { readable, shown } from "./scope.ts";
import { fileTool } from "./tool.ts";
import { type Entry, isOwnFolder, walk } from "./walk.ts";

const PAGE = 1000;

export const list = fileTool({
  description: "List a folder: path, bytes, time changed. A glob such as *.md finds names at any depth.",
  input: z.object({
    path: z.string().default("."),
    recursive: z.boolean().optional(),
    glob: z.string().max(1000).optional(),
    offset: z.int().min(0).optional(),
  }),
  readOnly: true,
  async run({ path, glob, recursive = Boolean(glob), offset = 0 }, { signal }) {
    const folder = readable(path);
    const lines: string[] = [];
    const notes: string[] = [];
    let seen = 0;
    const enter = (entry: Entry) => recursive && isOwnFolder(entry);
    const unreadable = (inner: string) => notes.push(`[${shown(inner)}/ could not be read.]`);
    for await (const entry of matching(walk(folder, { signal, enter, unreadable }), folder, glob)) {
      if (seen++ < offset) continue;
      if (lines.length === PAGE) {
        notes.push(`[There is more: list again with offset=${offset + PAGE}.]`);
        break;
      }
      lines.push(describe(entry));
    }
    return [...lines, ...notes].join("\n") || (glob || offset ? "Nothing matches." : "The folder is empty.");
  },
});

function describe({ path, kind }: Entry): string {
  // A name with a line break or a tab in it must not pass for more entries.
  const name = /\p{Cc}/u.test(path) ? JSON.stringify(shown(path)) : shown(path);
  if (kind.isDirectory()) return `${name}/`;
  if (!kind.isFile()) return `${name}\t${kind.isSymbolicLink() ? "link" : "special"}`;
  try {
    const { size, mtime } = lstatSync(path);
    return `${name}\t${size}\t${mtime.toISOString().slice(0, 16)}Z`;
  } catch {
    return `${name}\tunreadable`;
  }
}
