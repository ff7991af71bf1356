// Saving a file that belongs to the user, whose mode and owner must outlast the change.
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";

/** Creates or replaces the file in one step, so a reader or a kill never meets half of it. */
export function replaceFile(path: string, data: string | Uint8Array): void {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  // A rename would replace a read-only file without complaint.
  if (old) fs.accessSync(path, fs.constants.W_OK);
  fs.mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.toolhelm-${randomUUID()}.tmp`);
  try {
    fs.writeFileSync(draft, data, { flag: "wx", mode: old ? 0o600 : 0o666, flush: true });
    if (old) {
      // Only root may give a file away; others keep the group if they belong to it.
      if (process.getuid?.() === 0) fs.chownSync(draft, old.uid, old.gid);
      else if (process.getgroups?.().includes(old.gid)) fs.chownSync(draft, -1, old.gid);
      fs.chmodSync(draft, old.mode);
    }
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}
