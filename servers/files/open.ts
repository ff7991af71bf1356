// Opening a file for its content: only a regular file, and none that also lives out of reach.
import { isUtf8 } from "node:buffer";
import {
  type BigIntStats,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readSync,
  type Stats,
} from "node:fs";
import { join } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import { namesIn } from "../../src/platform/files.ts";
import { undoFolder } from "../../src/tool-sdk/builtin.ts";
import { heldFolder } from "../../src/undo/bytes.ts";
import { type Entry, entryAt } from "../../src/undo/steps.ts";
import type { Reach } from "./reach.ts";
import { root, shown } from "./scope.ts";
import { walk } from "./walk.ts";

export const MAX_BYTES = 32 * 1024 * 1024;

export const missing = (path: string) => Object.assign(new Error(), { code: "ENOENT", path });

export function existing(path: string): Entry {
  const entry = entryAt(path);
  if (entry) return entry;
  throw missing(path);
}

export function requireRegular(path: string, stats: Stats | BigIntStats): void {
  if (stats.isDirectory()) throw new Error(`${shown(path)} is a folder, not a file.`);
  if (!stats.isFile()) throw new Error(`${shown(path)} is a pipe, socket or device, not a regular file.`);
}

const scratch = Buffer.allocUnsafe(128 * 1024);
const identity = (stats: BigIntStats) => `${stats.dev}:${stats.ino}`;

type Opener = <T>(path: string, use: (file: number, size: number) => Promise<T>) => Promise<T>;

/** A function that opens files for one call, so that the root is gone through for hard links at most once. */
export function opener(signal: AbortSignal, reach: Reach): Opener {
  let namesInReach: Map<string, number> | undefined;
  return async (path, use) => {
    requireRegular(path, lstatSync(path));
    // The flags hold if a link or a pipe has been swapped in since.
    const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = fstatSync(file, { bigint: true });
      requireRegular(path, stats);
      if (stats.nlink > 1) {
        namesInReach ??= await countNames(signal, reach);
        // Another run may have replaced the file meanwhile, which leaves the old one only among undo's bytes.
        const replaced = identity(lstatSync(path, { bigint: true })) !== identity(stats);
        if (replaced) return await opener(signal, reach)(path, use);
        if ((namesInReach.get(identity(stats)) ?? 1) < fstatSync(file).nlink) {
          throw new Error(`${shown(path)} is a hard link to a file that is hidden or outside the root.`);
        }
      }
      return await use(file, Number(stats.size));
    } finally {
      closeSync(file);
    }
  };
}

async function countNames(signal: AbortSignal, reach: Reach): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  const count = (path: string, counted: (path: string) => boolean) => {
    const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
    if (stats && stats.nlink > 1 && counted(path))
      counts.set(identity(stats), (counts.get(identity(stats)) ?? 0) + 1);
  };
  // A file has a second name there while it is being replaced, and after a kill at that moment.
  for (const name of namesIn(heldFolder(undoFolder))) count(join(heldFolder(undoFolder), name), () => true);
  for await (const { path, kind } of walk(root, { signal, unreadable() {} }))
    if (kind.isFile()) count(path, (one) => reach.mayRead(one));
  return counts;
}

/** The bytes of a UTF-8 file that is small enough to edit. */
export function wholeText(path: string, reach: Reach, signal: AbortSignal): Promise<Buffer> {
  return opener(signal, reach)(path, async (file, size) => {
    if (size > MAX_BYTES) throw new Error(`${shown(path)} has ${size} bytes, over the limit of 32 MB.`);
    const bytes = readFileSync(file);
    requireText(bytes);
    if (isUtf8(bytes)) return bytes;
    throw new Error(`${shown(path)} is not UTF-8, so an edit would damage it. Nothing was changed.`);
  });
}

/** The file in pieces that end at line ends, so that its size does not matter. */
export async function* blocksOf(file: number, signal: AbortSignal): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let held = 0;
  for (let size = readSync(file, scratch); size > 0; size = readSync(file, scratch)) {
    const chunk = Buffer.from(scratch.subarray(0, size));
    // Reading in step is several times quicker than a stream, but other calls and a cancel need their turn.
    await tick();
    signal.throwIfAborted();
    requireText(chunk);
    const end = chunk.lastIndexOf(10) + 1;
    if (end > 0) {
      yield Buffer.concat([...pieces, chunk.subarray(0, end)]);
      [pieces, held] = [[], 0];
    }
    pieces.push(chunk.subarray(end));
    held += chunk.length - end;
    if (held > MAX_BYTES) throw new Error("The file has a line longer than 32 MB.");
  }
  if (held > 0) yield Buffer.concat(pieces);
}

export function requireText(bytes: Buffer): void {
  if (bytes.includes(0)) throw new Error("The file is binary or UTF-16, not UTF-8 text.");
}
