// Reading files that people write, and writing files that only their owner may read.
import { randomUUID } from "node:crypto";
import {
  closeSync,
  existsSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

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

/** None if there is no such folder. */
export function namesIn(folder: string): string[] {
  try {
    return existsSync(folder) ? readdirSync(folder) : [];
  } catch (error) {
    if (errorCode(error) === "ENOENT") return [];
    throw error;
  }
}

/** Makes a file's bytes, or a folder's names, outlast a power cut. */
export function syncPath(path: string): void {
  const fd = openSync(path, "r");
  try {
    fsyncSync(fd);
  } catch (error) {
    // Windows syncs only what is open for writing, and some disks no folder.
    if (errorCode(error) !== "EPERM" && errorCode(error) !== "EINVAL") throw error;
  } finally {
    closeSync(fd);
  }
}

/** Gives a new file the mode and owner of the one whose place it takes. */
export function inherit(fd: number, old: { uid: number; gid: number; mode: number }): void {
  // Only root may give a file away; others keep the group if they belong to it.
  if (process.getuid?.() === 0) fchownSync(fd, old.uid, old.gid);
  else if (process.getgroups?.().includes(old.gid)) fchownSync(fd, -1, old.gid);
  fchmodSync(fd, old.mode);
}

export function makePrivateDir(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** A file that takes another's place in one step, so a reader or a kill never meets half of it. */
export class Draft {
  readonly fd: number;
  readonly #target: string;
  readonly #path: string;

  /** A draft that a kill left under the same `name` is replaced. */
  constructor(target: string, mode: number | undefined, name = `.toolhelm-${randomUUID()}.tmp`) {
    [this.#target, this.#path] = [target, join(dirname(target), name)];
    this.discard();
    this.fd = openSync(this.#path, "ax", mode);
  }

  /** `fd` stays open, on the file under its new name. */
  commit(): void {
    fsyncSync(this.fd);
    renameSync(this.#path, this.#target);
  }

  discard(): void {
    rmSync(this.#path, { force: true });
  }
}

/** `finish` may change the new file before it takes its place. */
export function writeAtomic(
  path: string,
  data: string | Uint8Array,
  mode: number,
  finish?: (fd: number) => void,
): void {
  const draft = new Draft(path, mode);
  try {
    writeFileSync(draft.fd, data);
    finish?.(draft.fd);
    draft.commit();
  } finally {
    closeSync(draft.fd);
    draft.discard();
  }
}

export function writePrivate(path: string, data: string | Uint8Array): void {
  makePrivateDir(dirname(path));
  writeAtomic(path, data, 0o600);
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
