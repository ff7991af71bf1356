import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A fresh folder holding `files` (path to text, or to a value saved as JSON). Removed with the test file. */
export function folder(files = {}) {
  const dir = mkdtempSync(join(tmpdir(), "f-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    const raw = typeof content === "string" || content instanceof Uint8Array;
    writeFileSync(join(dir, name), raw ? content : JSON.stringify(content, null, 2));
  }
  return dir;
}
