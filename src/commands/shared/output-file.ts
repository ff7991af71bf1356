// Keeps a flag that names an output file from destroying a file that toolhelm did not write.
import { closeSync, openSync, readSync, statSync } from "node:fs";

const HEAD_BYTES = 8192;

/** How each kind of output begins. */
const OUTPUTS = {
  "a page": /^<!doctype html>\s*<html lang="en"><head>.* · toolhelm<\/title>/s,
  "an eval's results": /^\{\s*"version": ?\d+,\s*"suite": ?".*",\s*"outcome": ?"/s,
  "a JUnit report": /^<\?xml .*\s*<testsuites (name=.* skipped="\d+" time="[\d.]+")>\s*<testsuite \1>/,
};

export type Output = keyof typeof OUTPUTS;

/** Throws unless `path` is free, empty, or holds an earlier output of the same kind. */
export function checkReplaceable(path: string, kind: Output): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size === 0) return;
  const head = Buffer.alloc(HEAD_BYTES);
  const fd = openSync(path, "r");
  try {
    const text = new TextDecoder().decode(head.subarray(0, readSync(fd, head)));
    if (!OUTPUTS[kind].test(text)) throw new Error(`it exists, and is not ${kind} that toolhelm wrote`);
  } finally {
    closeSync(fd);
  }
}
