// Locks between processes. The kernel holds them, so one is free the moment its holder dies.
import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../core/errors.ts";
import { makePrivateDir } from "./files.ts";

let native: { tryLock(fd: number, offset: number, length: number): boolean } | undefined;

/** Locks the open file until it is closed. False if another holder has it. */
export function tryLock(fd: number): boolean {
  native ??= createRequire(import.meta.url)("fs-native-extensions") as NonNullable<typeof native>;
  // Windows keeps readers out of a locked range, so lock a byte far past the end.
  return native.tryLock(fd, 2 ** 40, 1);
}

/** Runs `work` while holding the lock file at `path`, waiting for its turn. */
export async function withLock<T>(path: string, work: () => T | Promise<T>, waitMs = 60_000): Promise<T> {
  makePrivateDir(dirname(path));
  const fd = openSync(path, "a", 0o600);
  try {
    const deadline = Date.now() + waitMs;
    while (!tryLock(fd)) {
      if (Date.now() > deadline) {
        throw new ToolhelmError("storage", `Another process holds ${path}. Let it finish, then try again.`);
      }
      await sleep(10);
    }
    return await work();
  } finally {
    closeSync(fd);
  }
}
