// The lock and the draft that lie beside a file while it is changed.
import { rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { lockPlace, tryLock, untilTaken } from "../platform/lock.ts";

export const isScratch = (name: string) => /^\.toolhelm-[\da-f]{16}\.(lock|tmp)$/.test(name);

/** Some disks take several spellings for one name. */
const lockName = (path: string) => join(dirname(path), basename(path).normalize().toLowerCase());

/** Named after the file, so that whoever next changes it clears what a kill has left. */
export function scratchOf(path: string): { lock: string; draft: string } {
  const lock = lockPlace(lockName(path));
  return { lock, draft: lock.replace(/lock$/, "tmp") };
}

/** Runs `work` while no other process of toolhelm's changes these paths, whose folders must exist. */
export function withPaths<T>(paths: string[], work: () => Promise<T>): Promise<T> {
  // In one order, so that two moves cannot wait for each other.
  const [path, ...rest] = [...new Set(paths.map(lockName))].sort();
  if (path === undefined) return work();
  const { draft } = scratchOf(path);
  const clear = () => rmSync(draft, { recursive: true, force: true });
  return untilTaken(
    path,
    () => tryLock(path),
    () => {
      clear();
      return withPaths(rest, work).finally(clear);
    },
  );
}
