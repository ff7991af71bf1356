// Going through a folder without following links or meeting what is hidden.
import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import { isHidden } from "./scope.ts";

export interface Entry {
  path: string;
  kind: Dirent;
}

interface Options {
  signal: AbortSignal;
  /** Whether to go into a folder. The default is all of them. */
  enter?(entry: Entry): boolean;
  /** Told of each inner folder that cannot be read. */
  unreadable?(path: string): void;
}

/** Entries in order of name, each folder followed by what it holds. */
export async function* walk(folder: string, options: Options): AsyncGenerator<Entry> {
  const pending = await entriesOf(folder);
  for (let entry = pending.pop(); entry; entry = pending.pop()) {
    await tick();
    options.signal.throwIfAborted();
    yield entry;
    if (!entry.kind.isDirectory() || options.enter?.(entry) === false) continue;
    try {
      for (const inner of await entriesOf(entry.path)) pending.push(inner);
    } catch {
      options.unreadable?.(entry.path);
    }
  }
}

/** Last name first, as a stack wants them. */
async function entriesOf(folder: string): Promise<Entry[]> {
  return (await readdir(folder, { withFileTypes: true }))
    .map((kind) => ({ path: join(folder, kind.name), kind }))
    .filter(({ path }) => !isHidden(path))
    .sort((a, b) => (a.path < b.path ? 1 : -1));
}

/** Installed packages would drown the user's own files. They are still there for whoever names them. */
export const isOwnFolder = ({ kind }: Entry) => kind.name !== "node_modules";
