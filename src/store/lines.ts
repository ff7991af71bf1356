// Reads the whole lines of a file. A last line with no newline was torn by a kill, and is left out.
import { closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { errorCode } from "../platform/files.ts";
import { LineSplitter } from "../platform/lines.ts";

const NEWLINE = 10;
const CHUNK = 65_536;

function openIfThere(path: string): number | undefined {
  try {
    // A new run is looked for several times, and a failed open costs several times as much as a look.
    return statSync(path, { throwIfNoEntry: false }) && openSync(path, "r");
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

function readAt(fd: number, position: number, length: number): Buffer {
  const chunk = Buffer.allocUnsafe(length);
  return chunk.subarray(0, readSync(fd, chunk, 0, length, position));
}

/** Each line with the offset just past it. */
export function* lines(path: string): Generator<{ text: string; end: number }> {
  const fd = openIfThere(path);
  if (fd === undefined) return;
  try {
    const splitter = new LineSplitter();
    let end = 0;
    for (let at = 0, chunk = readAt(fd, 0, CHUNK); chunk.length > 0; chunk = readAt(fd, at, CHUNK)) {
      for (const line of splitter.write(chunk)) {
        end += line.length + 1;
        yield { text: line.toString(), end };
      }
      at += chunk.length;
    }
  } finally {
    closeSync(fd);
  }
}

export function lastLine(path: string): string | undefined {
  const fd = openIfThere(path);
  if (fd === undefined) return undefined;
  try {
    const { size } = fstatSync(fd);
    for (let length = Math.min(size, 2048); ; length = Math.min(size, length * 8)) {
      const tail = readAt(fd, size - length, length);
      const to = tail.lastIndexOf(NEWLINE);
      const from = to > 0 ? tail.lastIndexOf(NEWLINE, to - 1) + 1 : 0;
      if (from > 0 || length === size) return to < 0 ? undefined : tail.toString("utf8", from, to);
    }
  } finally {
    closeSync(fd);
  }
}
