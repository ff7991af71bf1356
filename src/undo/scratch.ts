// The lock and the draft that lie beside a file while it is changed.
import { rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { tryLock, untilTaken } from "../platform/lock.ts";
import { digest } from "../platform/paths.ts";

export const isScratch = (name: string) => /^\.toolhelm-[\da-f]{16}\.(lock|tmp)$/.test(name);

/** Named after the file, so that whoever next changes it clears what a kill has left. */
export function scratchOf(path: string): { lock: string; draft: string } {
  const stem = join(dirname(path), `.toolhelm-${digest(basename(path).normalize().toLowerCase())}`);
  return { lock: `${stem}.lock`, draft: `${stem}.tmp` };
}

/** Runs `work` while no other process of toolhelm's changes these paths, whose folders must exist. */
export function withPaths<T>(paths: string[], work: () => Promise<T>): Promise<T> {
  const byLock = new Map(paths.map((path) => [scratchOf(path).lock, path]));
  // In one order, so that two moves cannot wait for each other.
  const [path, ...rest] = [...byLock.keys()].sort().map((lock) => byLock.get(lock) as string);
  if (path === undefined) return work();
  const { lock, draft } = scratchOf(path);
  const clear = () => rmSync(draft, { recursive: true, force: true });
  return untilTaken(
    path,
    () => tryLock(lock),
    () => {
      clear();
      return withPaths(rest, work).finally(clear);
    },
  );
}
