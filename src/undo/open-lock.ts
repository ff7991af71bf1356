// The lock that tells `undo` that a run is open, where the run's store is one that the command cannot ask.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { makePrivateDir } from "../platform/files.ts";
import { isLocked, type Release, tryLock } from "../platform/lock.ts";
import type { UndoLog } from "./log.ts";

const folderOf = ({ root }: UndoLog) => join(root, "open");

export async function lockAsOpen(log: UndoLog): Promise<Release | undefined> {
  try {
    makePrivateDir(folderOf(log));
    return await tryLock(join(folderOf(log), log.key));
  } catch {
    // A folder that cannot be written is reported by the first change that needs it.
    return undefined;
  }
}

export async function isLockedAsOpen(log: UndoLog): Promise<boolean> {
  return existsSync(folderOf(log)) && isLocked(join(folderOf(log), log.key));
}
