// Old bytes. They wait in held/ while their file is changed, and then go by their hash: in the run's folder,
// and as a hard link in bytes/, through which other runs share them.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { makePrivateDir, namesIn, syncPath } from "../platform/files.ts";
import type { UndoLog } from "./log.ts";
import type { Replacement } from "./steps.ts";

export const heldFolder = (root: string) => join(root, "held");
const shared = (log: UndoLog, hash: string) => join(log.root, "bytes", hash);

/** A program that had the file open can still write to it, which gives it a time again. */
const isIntact = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs === 0;

/** Keeps the bytes of a file that is about to lose its name, and gives the name that they wait under. */
export async function hold(log: UndoLog, path: string): Promise<string> {
  const name = `${log.key}.${randomBytes(8).toString("hex")}`;
  const held = join(heldFolder(log.root), name);
  makePrivateDir(dirname(held));
  const { nlink, uid } = fs.lstatSync(path);
  // Through another name it could still change, and only its owner can set its time.
  if (nlink === 1 && [0, uid].includes(process.getuid?.() ?? 0) && link(path, held)) return name;
  await copyFile(path, held, fs.constants.COPYFILE_FICLONE);
  fs.chmodSync(held, 0o600);
  syncPath(held);
  return name;
}

/** Once the change is made. */
export function settle(log: UndoLog, name: string, hash: string): void {
  const [held, own] = [join(heldFolder(log.root), name), join(log.dir, hash)];
  if (isIntact(own) || (isIntact(shared(log, hash)) && link(shared(log, hash), own))) {
    fs.rmSync(held);
    return;
  }
  fs.utimesSync(held, 0, 0);
  fs.renameSync(held, own);
  makePrivateDir(dirname(shared(log, hash)));
  link(own, shared(log, hash));
}

/** Where the step's old bytes are, if they are still kept. */
export function bytesOf(log: UndoLog, { before, held }: Replacement): string | undefined {
  if (!held) return undefined;
  return [join(heldFolder(log.root), held), join(log.dir, before?.hash ?? held)].find(fs.existsSync);
}

/** Lets go of bytes that were held for changes that were never made. */
export function dropHeld(log: UndoLog, unwanted: (name: string) => boolean): void {
  for (const name of namesIn(heldFolder(log.root))) {
    if (name.slice(0, name.lastIndexOf(".")) === log.key && unwanted(name))
      fs.rmSync(join(heldFolder(log.root), name), { force: true });
  }
}

export function dropBytes(log: UndoLog): void {
  dropHeld(log, () => true);
  for (const hash of namesIn(log.dir).filter((name) => /^[\da-f]{64}$/.test(name))) {
    // The shared name goes first where this run is its last user, so that a kill cannot orphan it.
    const [own, common] = [join(log.dir, hash), shared(log, hash)];
    const [mine, theirs] = [own, common].map((path) => fs.statSync(path, { throwIfNoEntry: false }));
    if (theirs && theirs.nlink <= (theirs.ino === mine?.ino ? 2 : 1)) fs.rmSync(common, { force: true });
    fs.rmSync(own, { force: true });
  }
}

/** False on another disk, on one that has no hard links, and where the name is taken. */
function link(path: string, name: string): boolean {
  try {
    fs.linkSync(path, name);
    return true;
  } catch {
    return false;
  }
}
