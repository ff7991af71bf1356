// Saving a file that belongs to the user, whose mode and owner must outlast the change.
import * as fs from "node:fs";
import { dirname } from "node:path";
import { inherit, writeAtomic } from "../platform/files.ts";

/** Creates or replaces the file in one step, so a reader or a kill never meets half of it. */
export function replaceFile(path: string, data: string | Uint8Array, mode?: number): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  // A rename would replace a read-only file without complaint.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  fs.mkdirSync(dirname(path), { recursive: true });
  if (old && mode !== undefined) old.mode = mode;
  writeAtomic(path, data, old ? 0o600 : (mode ?? 0o666), old && ((fd) => inherit(fd, old)));
}
