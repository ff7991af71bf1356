// The file that marks a store's folder, so that the files servers of other agents stay out of it too.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateDir } from "../platform/files.ts";

const MARK = ".toolhelm-store";

export const isStoreFolder = (path: string) => existsSync(join(path, MARK));

export function markStoreFolder(dir: string): void {
  if (isStoreFolder(dir)) return;
  try {
    makePrivateDir(dir);
    writeFileSync(join(dir, MARK), "", { mode: 0o600 });
  } catch {
    // The write that follows reports a folder that cannot be written, with the fix.
  }
}
