// Telling files apart for less than it costs to copy them. Hashing a large file would cost more.

import { type FileHandle, open } from "node:fs/promises";
import { sha256 } from "../platform/sha256.ts";

const CHUNK_BYTES = 1024 * 1024;
const SAMPLE_BYTES = 64 * 1024;

export const isSmall = (size: number) => size <= CHUNK_BYTES;

/** A small file's SHA-256. For a large one, that of its size, start, middle and end, which others may share. */
export function fingerprintOf(path: string, size: number): Promise<string> {
  return reading(path, async (file) => {
    if (isSmall(size)) return sha256(await file.readFile());
    const parts = [Buffer.from(String(size))];
    for (const position of [0, Math.floor(size / 2), size - SAMPLE_BYTES])
      parts.push((await file.read(Buffer.alloc(SAMPLE_BYTES), { position })).buffer);
    return sha256(Buffer.concat(parts));
  });
}

export function haveSameBytes(a: string, b: string): Promise<boolean> {
  const [ours, theirs] = [Buffer.allocUnsafe(CHUNK_BYTES), Buffer.allocUnsafe(CHUNK_BYTES)];
  const next = async (file: FileHandle, buffer: Buffer) =>
    buffer.subarray(0, (await file.read(buffer)).bytesRead);
  return reading(a, (first) =>
    reading(b, async (second) => {
      for (;;) {
        const [one, other] = await Promise.all([next(first, ours), next(second, theirs)]);
        if (!one.equals(other)) return false;
        if (one.length === 0) return true;
      }
    }),
  );
}

async function reading<T>(path: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path);
  return use(file).finally(() => file.close());
}
