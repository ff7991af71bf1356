// State for a process whose home folder is missing or read-only, as a service's often is.
import { accessSync, constants, existsSync, lstatSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { makePrivateDir } from "./files.ts";
import { stateDir } from "./paths.ts";

/** Undefined where there is no home folder. */
export function findStateDir(): string | undefined {
  try {
    return stateDir();
  } catch {
    return undefined;
  }
}

/** Whether the folder can be written, or made. */
export function canWrite(folder: string): boolean {
  if (!existsSync(folder) && dirname(folder) !== folder) return canWrite(dirname(folder));
  try {
    accessSync(folder, constants.W_OK);
    return statSync(folder).isDirectory();
  } catch {
    return false;
  }
}

/** A private temporary folder, if the usual state folder is of no use and the user has named no other. */
export function spareStateDir(): string | undefined {
  const usual = findStateDir();
  if (process.env.TOOLHELM_HOME || (usual && canWrite(usual))) return undefined;
  const uid = process.getuid?.();
  // Every files server hides this name.
  const spare = join(tmpdir(), `.toolhelm-state-${uid ?? 0}`);
  try {
    makePrivateDir(spare);
  } catch {
    return undefined;
  }
  // Anyone may have made it first. On Windows the temporary folder is the user's own.
  const found = lstatSync(spare);
  const isPrivate = uid === undefined || (found.uid === uid && (found.mode & 0o077) === 0);
  return found.isDirectory() && isPrivate ? spare : undefined;
}
