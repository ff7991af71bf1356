// Locks between processes, which hold across namespaces and containers and do not outlast their holder.
import { closeSync, constants, fstatSync, openSync, realpathSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../core/errors.ts";
import { errorCode, makePrivateDir } from "./files.ts";
import { isFolderLocked, lockFolder } from "./lock-folder.ts";
import { digest } from "./paths.ts";

export type Release = () => void;

const O_EXLOCK = 0x20;

/** Where the lock named by `path` lies while it is held. The path itself may be anything, and is never touched. */
export function lockPlace(path: string): string {
  return join(dirname(path), `.toolhelm-${digest(basename(path))}.lock`);
}

/** Takes the lock named by `path`, whose folder must exist. Undefined if someone has it. */
export async function tryLock(path: string): Promise<Release | undefined> {
  if (process.platform === "linux") return lockFolder(lockPlace(path));
  try {
    return process.platform === "win32" ? await lockPipe(path) : lockFile(lockPlace(path));
  } catch (error) {
    if (errorCode(error) === "EADDRINUSE" || errorCode(error) === "EAGAIN") return undefined;
    throw error;
  }
}

export async function isLocked(path: string): Promise<boolean> {
  if (process.platform === "linux") return isFolderLocked(lockPlace(path));
  const release = await tryLock(path);
  release?.();
  return !release;
}

/** macOS and the BSDs can lock a file as they open it. */
function lockFile(path: string): Release {
  const fd = openSync(path, constants.O_CREAT | constants.O_NONBLOCK | O_EXLOCK, 0o600);
  if (fstatSync(fd).ino !== statSync(path, { throwIfNoEntry: false })?.ino) {
    // Its last holder has just removed it.
    closeSync(fd);
    return lockFile(path);
  }
  return () => {
    rmSync(path, { force: true });
    closeSync(fd);
  };
}

/** A named pipe has one owner, and leaves nothing behind. */
function lockPipe(path: string): Promise<Release> {
  const name = `toolhelm-${digest(join(realpathSync(dirname(path)), basename(path)))}`;
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server
      .on("error", reject)
      .listen({ path: `\\\\?\\pipe\\${name}`, exclusive: true }, () => resolve(() => server.close()));
  });
}

/** Runs `work` while holding the lock named by `path`, waiting for its turn. */
export async function withLock<T>(path: string, work: () => T | Promise<T>, waitMs?: number): Promise<T> {
  makePrivateDir(dirname(path));
  return untilTaken(path, () => tryLock(path), work, waitMs);
}

/** The same for any lock. `take` gives its release, or undefined if someone has it. */
export async function untilTaken<T>(
  name: string,
  take: () => Promise<(() => unknown) | undefined>,
  work: () => T | Promise<T>,
  waitMs = 60_000,
): Promise<T> {
  for (const deadline = Date.now() + waitMs; Date.now() < deadline; await sleep(10)) {
    const release = await take();
    if (!release) continue;
    try {
      return await work();
    } finally {
      await release();
    }
  }
  throw new ToolhelmError("storage", `Another process holds ${name}. Let it finish, then try again.`);
}
