// Lists a folder, and makes copies of a fixture that are alike on every machine.
import { constants, type Dirent, readdirSync } from "node:fs";
import { chmod, copyFile, lutimes, mkdir, stat, symlink } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import picomatch from "picomatch";
import { follow } from "../../policy/rule-links.ts";

export interface Entry {
  /** From the folder's top, with / between names. */
  path: string;
  real: string;
  kind: "file" | "folder" | "link" | "special";
}

/** A checkout does not keep file times, so every copy gets the same one. */
const FILE_TIME = new Date("2025-01-01T12:00:00Z");

export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Each folder comes ahead of what it holds. Links are not followed. */
export function listFolder(folder: string, skip?: string, prefix = ""): Entry[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((item) => {
    const entry = { path: prefix + item.name.normalize(), real: join(folder, item.name), kind: kindOf(item) };
    if (entry.real === skip) return [];
    return entry.kind === "folder" ? [entry, ...listFolder(entry.real, skip, `${entry.path}/`)] : entry;
  });
}

function kindOf(item: Dirent): Entry["kind"] {
  if (item.isSymbolicLink()) return "link";
  if (item.isDirectory()) return "folder";
  return item.isFile() ? "file" : "special";
}

/** Refuses what cannot be copied so that the copy stands alone. */
export function readFixture(folder: string, skip: string): Entry[] {
  const entries = listFolder(folder, skip);
  for (const { path, real, kind } of entries) {
    if (kind === "special") throw new Error(`${path} is a socket, pipe or device, and cannot be copied.`);
    if (kind === "link" && !isWithin(folder, follow(real) ?? sep)) {
      throw new Error(
        `${path} is a link that leads out of the fixture, so a trial could change real files. Put a copy in its place.`,
      );
    }
  }
  return entries;
}

export async function copyFixture(entries: Entry[], to: string): Promise<void> {
  await mkdir(to, { recursive: true });
  for (const { path, real, kind } of entries) {
    const copy = join(to, path);
    if (kind === "folder") await mkdir(copy);
    // An absolute link would lead back to the original.
    else if (kind === "link") await symlink(relative(dirname(real), follow(real) ?? real) || ".", copy);
    else {
      await copyFile(real, copy, constants.COPYFILE_FICLONE);
      // An installed package's files may be read-only.
      await chmod(copy, (await stat(real)).mode | 0o200);
    }
  }
  for (const { path } of [...entries, { path: "." }]) await lutimes(join(to, path), FILE_TIME, FILE_TIME);
}

/** A pattern with no * is a plain path, whatever brackets it holds. */
export function matching(entries: Entry[], pattern: string): Entry[] {
  const wanted = pattern.normalize();
  const test = wanted.includes("*") ? picomatch(wanted, { dot: true }) : (path: string) => path === wanted;
  return entries.filter(({ path }) => test(path));
}
