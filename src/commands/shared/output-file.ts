// Output files: each is written whole, and never over a file that toolhelm did not write.
import {
  closeSync,
  lstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { replaceFile } from "../../tool-sdk/replace-file.ts";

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

/** A pipe or a device, such as /dev/stdout, which is written to and never replaced. */
export function isStream(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === false;
}

/** The file that a link leads to, whether or not it is there yet. */
export function targetOf(path: string): string {
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? targetOf(resolve(realpathSync(dirname(path)), readlinkSync(path))) : path;
}

/** With no `mode`, a file keeps the one that it has. */
export function writeOutput(path: string, text: string, mode?: number): void {
  try {
    if (isStream(path)) writeFileSync(path, text);
    else replaceFile(targetOf(path), text, mode);
  } catch (error) {
    throw new ToolhelmError(
      "storage",
      `Cannot write ${path} (${messageOf(error)}), so it is left as it was.`,
    );
  }
}
