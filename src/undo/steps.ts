// The steps that a run's changes are recorded as, and how to describe what is at a path.
import { createHash } from "node:crypto";
import { lstatSync, readlinkSync } from "node:fs";
import { open } from "node:fs/promises";

export interface Entry {
  kind: "file" | "folder" | "link" | "special";
  mode: number;
  uid: number;
  gid: number;
  size: number;
  mtimeMs: number;
  /** Of a link. */
  target?: string;
  /** Of a file's bytes. One that is large, or only moved, is not read, and is known by its size and time. */
  hash?: string;
}

/** Any folder: they are not told apart. */
export const FOLDER: Entry = { kind: "folder", mode: 0, uid: 0, gid: 0, size: 0, mtimeMs: 0 };

/** The old bytes of a small edit: `removed`, in base64, stood where `added` bytes now do. */
export interface Splice {
  at: number;
  removed: string;
  added: number;
}

/** The names of a file's old bytes: until the change is made, and afterwards. */
export interface Kept {
  held: string;
  fingerprint: string;
}

export interface Replacement {
  type: "replace";
  path: string;
  /** Left out where there was, or is, nothing. */
  before?: Entry;
  after?: Entry;
  splice?: Splice;
  kept?: Kept;
  /** The file that `after` was copied from. */
  copyOf?: string;
}

export interface Move {
  type: "move";
  from: string;
  path: string;
  moved: Entry;
  /** Only the spelling changed, on a disk that takes both for one name. */
  respelled?: boolean;
}

/** A call is about to lock `path`, so a kill may leave its lock or its draft there. */
interface Visit {
  type: "visit";
  path: string;
  call: string;
}

/** Each is on disk before it is taken, so the last ones may never have been. */
export type Step = Replacement | Move | Visit;

export function entryAt(path: string): Entry | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  const { uid, gid, size, mtimeMs } = stats;
  const entry = { mode: stats.mode & 0o7777, uid, gid, size, mtimeMs };
  if (stats.isSymbolicLink()) return { kind: "link", ...entry, target: readlinkSync(path) };
  return { kind: stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "special", ...entry };
}

const CHUNK_BYTES = 1024 * 1024;

export async function hashFile(path: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  const file = await open(path);
  try {
    const size = Math.min(CHUNK_BYTES, (await file.stat()).size + 1);
    // One buffer is filled while the other is hashed.
    let [full, spare] = [Buffer.allocUnsafe(size), Buffer.allocUnsafe(size)];
    for (let { bytesRead } = await file.read(full); bytesRead > 0; [full, spare] = [spare, full]) {
      signal?.throwIfAborted();
      const reading = file.read(spare);
      hash.update(full.subarray(0, bytesRead));
      ({ bytesRead } = await reading);
    }
  } finally {
    await file.close();
  }
  return hash.digest("hex");
}
