// The lock on Linux, where Node has no flock. LOCK/held/ has its holder's ticket, and is taken by renaming
// a folder onto it, which works only while it is empty. The ticket is a socket, so the kernel can say whether
// its holder lives. Where a sandbox or a disk allows no socket it is a file, and its age tells.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect, createServer, type Server } from "node:net";
import { dirname, join } from "node:path";
import { errorCode, namesIn } from "./files.ts";

const TOUCH_MS = 2000;
const STALE_MS = 10_000;
const MOST_TRIES = 50;
/** What another process causes by taking or leaving the lock at the same moment. */
const RACES = ["ENOENT", "ENOTEMPTY", "EEXIST"];

export async function lockFolder(path: string): Promise<(() => void) | undefined> {
  const held = join(path, "held");
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    for (const ticket of namesIn(held)) {
      if (await isAlive(held, ticket)) return undefined;
      // No name is used twice, so this cannot remove a newer holder's ticket.
      fs.rmSync(join(held, ticket), { force: true });
    }
    const release = await claim(path, held);
    if (release) return release;
  }
  return undefined;
}

/** Changes nothing on the disk. */
export async function isFolderLocked(path: string): Promise<boolean> {
  const held = join(path, "held");
  for (const ticket of namesIn(held)) if (await isAlive(held, ticket)) return true;
  return false;
}

async function claim(path: string, held: string): Promise<(() => void) | undefined> {
  const name = randomBytes(8).toString("hex");
  const [own, ticket] = [join(path, name), join(held, name)];
  let server: Server | undefined;
  try {
    if (!fs.existsSync(path)) fs.mkdirSync(path);
    fs.mkdirSync(own);
    server = await listen(own, name).catch(() => void fs.writeFileSync(join(own, name), ""));
    fs.renameSync(own, held);
    // The last holder may have emptied the folder as it tidied up.
    fs.lstatSync(ticket);
  } catch (error) {
    server?.close();
    tidily(() => fs.rmSync(own, { recursive: true }));
    if (RACES.includes(errorCode(error) ?? "") && fs.existsSync(dirname(path))) return undefined;
    throw error;
  }
  const touch = () => tidily(() => fs.utimesSync(ticket, new Date(), new Date()));
  const timer = setInterval(touch, TOUCH_MS).unref();
  return () => {
    clearInterval(timer);
    // A process that was killed as it made its claim has left a folder. One that lives will claim again.
    for (const other of namesIn(path))
      if (other !== "held") tidily(() => fs.rmSync(join(path, other), { recursive: true }));
    tidily(() => fs.unlinkSync(ticket));
    server?.close();
    for (const folder of [held, path]) tidily(() => fs.rmdirSync(folder));
  };
}

function listen(folder: string, name: string): Promise<Server> {
  return atAddress(folder, name, async (path) => {
    const server = createServer((socket) => socket.destroy()).unref();
    await once(server.listen({ path, exclusive: true }), "listening");
    return server.on("error", () => {});
  });
}

async function isAlive(folder: string, name: string): Promise<boolean> {
  const stats = fs.lstatSync(join(folder, name), { throwIfNoEntry: false });
  if (!stats) return false;
  if (stats.isSocket()) {
    const knock = async (path: string) => {
      const socket = connect(path);
      await once(socket, "connect").finally(() => socket.destroy());
    };
    const refusal = await atAddress(folder, name, knock).catch(errorCode);
    // EAGAIN is a full queue: the holder is stopped or busy.
    if (refusal === undefined || refusal === "EAGAIN") return true;
    if (refusal === "ECONNREFUSED") return false;
  }
  return Math.abs(Date.now() - stats.mtimeMs) < STALE_MS;
}

/** A socket's address has room for 107 bytes, so it goes through an open folder. */
async function atAddress<T>(folder: string, name: string, use: (address: string) => Promise<T>): Promise<T> {
  const fd = fs.openSync(folder, "r");
  try {
    return await use(`/proc/self/fd/${fd}/${name}`);
  } finally {
    fs.closeSync(fd);
  }
}

/** For work that another process may have done, or made needless, first. */
function tidily(work: () => void): void {
  try {
    work();
  } catch {}
}
