// Reading files that people write, and writing files that only their owner may read.
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** UTF-8, less any byte-order mark. */
export function readText(path: string): string {
  return new TextDecoder().decode(readFileSync(path));
}

export function readTextIfThere(path: string): string | undefined {
  try {
    return readText(path);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

export function makePrivateDir(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Replaces the file in one step, so a reader or a kill never meets half of it. */
export function writePrivate(path: string, data: string | Uint8Array): void {
  makePrivateDir(dirname(path));
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, data, { mode: 0o600, flush: true });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
