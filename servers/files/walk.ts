// Going through a folder without following links or meeting what is hidden.
import { type Dirent, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import { isScratch } from "../../src/undo/scratch.ts";
import type { Omissions } from "./omissions.ts";
import type { Reach } from "./reach.ts";
import { isHidden } from "./scope.ts";

export interface Entry {
  path: string;
  kind: Dirent;
}

interface Options {
  signal: AbortSignal;
  /** Whether to go into a folder. The default is all of them. */
  enter?(entry: Entry): boolean;
  /** Whether to give an entry, and so to go into it. The default is all that are not hidden. */
  keep?(path: string, kind: Dirent): boolean;
  /** Told of each inner folder that cannot be read. Without it, that is an error. */
  unreadable?(path: string): void;
}

/** Entries in order of name, each folder followed by what it holds. */
export async function* walk(folder: string, options: Options): AsyncGenerator<Entry> {
  const { keep = (path, kind) => !isHidden(path, kind) } = options;
  const pending = await entriesOf(folder);
  for (let entry = pending.pop(); entry; entry = pending.pop()) {
    await tick();
    options.signal.throwIfAborted();
    if (!keep(entry.path, entry.kind)) continue;
    yield entry;
    if (!entry.kind.isDirectory() || options.enter?.(entry) === false) continue;
    try {
      for (const inner of await entriesOf(entry.path)) pending.push(inner);
    } catch (error) {
      if (!options.unreadable) throw error;
      options.unreadable(entry.path);
    }
  }
}

/** Last name first, as a stack wants them. */
async function entriesOf(folder: string): Promise<Entry[]> {
  return (await readdir(folder, { withFileTypes: true }))
    .filter(({ name }) => !isScratch(name))
    .map((kind) => ({ path: join(folder, kind.name), kind }))
    .sort((a, b) => (a.path < b.path ? 1 : -1));
}

export const LINKS = "behind a link (give it as path)";

export function leadsToFolder(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch {
    return false;
  }
}

/** The walk of a list or a search, which notes all that it passes over. */
export function survey(folder: string, deep: boolean, reach: Reach, omitted: Omissions, signal: AbortSignal) {
  return walk(folder, {
    signal,
    keep(path, kind) {
      const rule = reach.bar(path);
      const why = isHidden(path, kind) ? "hidden" : rule && `covered by ${rule}`;
      if (why) omitted.add(why);
      else if (deep && kind.isSymbolicLink() && leadsToFolder(path)) omitted.add(LINKS, path);
      return !why;
    },
    enter({ path, kind }) {
      // Installed packages would drown the user's own files.
      if (deep && kind.name === "node_modules") omitted.add("installed packages (give one as path)", path);
      return deep && kind.name !== "node_modules";
    },
    unreadable: (path) => omitted.add("unreadable", path),
  });
}

export async function contentsOf(folder: string, options: Options): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const entry of walk(folder, options)) entries.push(entry);
  return entries;
}
