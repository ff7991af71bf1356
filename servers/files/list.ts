// The list tool.
import { lstatSync } from "node:fs";
import { z } from "toolhelm/server";
import { withData } from "../../src/tool-sdk/tool.ts";
import { hashFile } from "../../src/undo/steps.ts";
import { isScript, Omissions, printable, requireRoom } from "./omissions.ts";
import { opener } from "./open.ts";
import { matching } from "./patterns.ts";
import { Reach } from "./reach.ts";
import { readable, shown } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { type Entry, survey } from "./walk.ts";

const PAGE = 1000;

interface Listed {
  path: string;
  type: "file" | "folder" | "link" | "special" | "unreadable";
  size?: number;
  modified?: string;
  hash?: string;
}

export const list = fileTool({
  description:
    "List a folder: path, bytes, time changed, and SHA-256 with hash. A glob such as *.md finds names at any depth. A script gets all, as data.entries: {path, type, size, modified, hash}.",
  input: z.object({
    path: z.string().default("."),
    recursive: z.boolean().optional(),
    glob: z.string().max(1000).optional(),
    hash: z.boolean().optional(),
    offset: z.int().min(0).optional(),
  }),
  readOnly: true,
  async run({ path, glob, recursive = Boolean(glob), hash, offset }, context) {
    const { signal } = context;
    const [reach, content] = [new Reach(context), new Reach(context, "content")];
    const folder = reach.require(readable(path));
    new Seen(context).look(folder, recursive);
    const open = opener(signal, content);
    const [omitted, unhashed] = [new Omissions(), new Omissions()];
    const hashOf = (file: string) =>
      content.mayRead(file)
        ? open(file, () => hashFile(file, signal)).catch(() => void unhashed.add("unreadable", file))
        : void unhashed.add("out of reach", file);

    // A script that gives an offset is turning the pages itself.
    const page = isScript(context) && offset === undefined ? Number.POSITIVE_INFINITY : PAGE;
    const entries: Listed[] = [];
    let [seen, length, more] = [0, 0, false];
    for await (const entry of matching(survey(folder, recursive, reach, omitted, signal), folder, glob)) {
      if (seen++ < (offset ?? 0)) continue;
      more = entries.length === page;
      if (more) break;
      const listed = describe(entry);
      if (hash && listed.type === "file") listed.hash = await hashOf(entry.path);
      length += listed.path.length;
      requireRoom(entries.push(listed), length);
    }

    const lines = [
      ...entries.map(lineOf),
      ...(entries.length === 0 && (glob || offset) ? ["Nothing matches."] : []),
      ...omitted.notes("Not listed"),
      ...unhashed.notes("No hash"),
      ...(more ? [`[There is more: list again with offset=${(offset ?? 0) + PAGE}.]`] : []),
    ];
    const text = lines.join("\n") || "The folder is empty.";
    return isScript(context)
      ? withData(text, { entries, more, skipped: [...omitted.all, ...unhashed.all] })
      : text;
  },
});

function describe({ path: real, kind }: Entry): Listed {
  const path = shown(real);
  if (kind.isDirectory()) return { path, type: "folder" };
  if (!kind.isFile()) return { path, type: kind.isSymbolicLink() ? "link" : "special" };
  try {
    const { size, mtime } = lstatSync(real);
    return { path, type: "file", size, modified: mtime.toISOString() };
  } catch {
    return { path, type: "unreadable" };
  }
}

function lineOf({ path, type, size, modified, hash }: Listed): string {
  if (type === "folder") return `${printable(path)}/`;
  const details = modified ? [size, `${modified.slice(0, 16)}Z`, hash ?? []].flat() : [type];
  return [printable(path), ...details].join("\t");
}
