// The file of notes. It is read afresh for every call, so other runs and hand edits are always seen.
import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { hostPaths, type ToolContext } from "toolhelm/server";
import { makePrivateDir } from "../../src/platform/files.ts";
import { changesOf } from "../../src/tool-sdk/builtin.ts";
import { USERS_FOLDER } from "../../src/tool-sdk/builtin-call.ts";
import { type Note, parse } from "./format.ts";

const given = process.argv[2]?.replace(/^~(?=$|[/\\])/, homedir);
const folder = resolve(given || join(hostPaths().projectState, "memory"));
export const fileOf = (user?: string) => join(folder, user ? join(USERS_FOLDER, user) : "", "notes.md");
export const file = fileOf(process.env.TOOLHELM_USER);

interface Contents {
  bytes: Buffer;
  source: string;
  notes: Note[];
}

let last: Contents | undefined;

export function load(path = file): Contents {
  const bytes = readBytes(path);
  // Comparing bytes is nearly as quick as comparing times, and misses nothing.
  if (last?.bytes.equals(bytes)) return last;
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8. Save it as UTF-8 and try again.`);
  if (bytes.includes(0))
    throw new Error(`${path} is not UTF-8 text: it holds a NUL. Remove it, or save as UTF-8.`);
  const source = bytes.toString();
  last = { bytes, source, notes: parse(source) };
  return last;
}

function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    return Buffer.from("# Memory\n\n");
  }
}

/** Saves what `edit` makes of the file's text, with other runs kept waiting. */
export function change(
  context: ToolContext,
  edit: (contents: Contents, eol: string) => string,
): Promise<void> {
  const changes = changesOf(context);
  // It is every user's, so it is not this run's to take back.
  if (file !== fileOf()) makePrivateDir(join(folder, USERS_FOLDER));
  // The file may be a link into someone's dotfiles, and must stay one.
  const real = existsSync(file)
    ? realpathSync(file)
    : join(changes.makeFolder(dirname(file), 0o700), basename(file));
  return changes.locking([real], async () => {
    const contents = load();
    const edited = edit(contents, /\r\n?|\n/.exec(contents.source)?.[0] ?? "\n");
    if (edited !== contents.source) await changes.write(real, Buffer.from(edited), contents.bytes);
  });
}
