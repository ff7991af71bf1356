// Locks between processes on one machine. The kernel holds them, so one is free the moment its holder dies.
import { closeSync, constants, openSync, realpathSync } from "node:fs";
import { createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../core/errors.ts";
import { errorCode, makePrivateDir } from "./files.ts";
import { digest } from "./paths.ts";

export type Release = () => void;

const O_EXLOCK = 0x20;

/** Takes the lock named by `path`, whose folder must exist. Undefined if someone has it. */
export async function tryLock(path: string): Promise<Release | undefined> {
  try {
    if (process.platform === "linux" || process.platform === "win32") return await listen(path);
    const fd = openSync(path, constants.O_CREAT | constants.O_NONBLOCK | O_EXLOCK, 0o600);
    return () => closeSync(fd);
  } catch (error) {
    if (errorCode(error) === "EADDRINUSE" || errorCode(error) === "EAGAIN") return undefined;
    throw error;
  }
}

/** Node has no flock, but an abstract socket or a named pipe has one owner and leaves nothing behind. */
function listen(path: string): Promise<Release> {
  const name = `toolhelm-${digest(join(realpathSync(dirname(path)), basename(path)))}`;
  // Node 20 pads a short abstract name and later versions do not, so fill it for them to agree.
  const address = process.platform === "win32" ? `\\\\?\\pipe\\${name}` : `\0${name}`.padEnd(108, "-");
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server
      .on("error", reject)
      .listen({ path: address, exclusive: true }, () => resolve(() => server.close()));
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
