// Old bytes. They wait in held/ while their file is changed, and then go by their fingerprint: in the run's folder,
// and as a hard link in bytes/, through which other runs share them.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { copyFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { makePrivateDir, namesIn, syncPath } from "../platform/files.ts";
import { fingerprintOf, haveSameBytes, isSmall } from "./fingerprint.ts";
import type { UndoLog } from "./log.ts";
import type { Kept } from "./steps.ts";

export const heldFolder = (root: string) => join(root, "held");
const shared = (log: UndoLog, hash: string) => join(log.root, "bytes", hash);

/** A program that had the file open can still write to it, which gives it a time again. */
const isIntact = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs === 0;

/** Whether a kept file has the bytes of `path`, whose fingerprint it goes by. */
async function isTwin(kept: string, path: string): Promise<boolean> {
  if (!isIntact(kept)) return false;
  const [theirs, ours] = [fs.statSync(kept), fs.statSync(path)];
  const isSameFile = theirs.dev === ours.dev && theirs.ino === ours.ino;
  return isSameFile || isSmall(ours.size) || haveSameBytes(kept, path);
}

/** Keeps the bytes of a file that is about to lose its name. */
export async function hold(log: UndoLog, path: string, fingerprint: string): Promise<Kept> {
  const kept = { held: `${log.key}.${randomBytes(8).toString("hex")}`, fingerprint };
  const held = join(heldFolder(log.root), kept.held);
  makePrivateDir(dirname(held));
  // A prune may take the twin away at any moment.
  const twin = shared(log, fingerprint);
  if ((await isTwin(twin, path).catch(() => false)) && link(twin, held)) return kept;
  const { nlink, uid } = fs.lstatSync(path);
  // Through another name it could still change, and only its owner can set its time.
  if (nlink === 1 && [0, uid].includes(process.getuid?.() ?? 0) && link(path, held)) return kept;
  try {
    await copyFile(path, held, fs.constants.COPYFILE_FICLONE);
    fs.chmodSync(held, 0o600);
    syncPath(held);
  } catch (error) {
    fs.rmSync(held, { force: true });
    throw error;
  }
  return kept;
}

/** Once the change is made. */
export async function settle(log: UndoLog, { held: name, fingerprint }: Kept): Promise<void> {
  const [held, own] = [join(heldFolder(log.root), name), join(log.dir, fingerprint)];
  if (await isTwin(own, held)) return fs.rmSync(held);
  fs.utimesSync(held, 0, 0);
  if (fs.existsSync(own)) return fs.renameSync(held, join(log.dir, name));
  fs.renameSync(held, own);
  makePrivateDir(dirname(shared(log, fingerprint)));
  link(own, shared(log, fingerprint));
}

/** Where the old bytes are, if they are still kept. */
export function bytesOf(log: UndoLog, kept: Kept | undefined): string | undefined {
  if (!kept) return undefined;
  const { held, fingerprint } = kept;
  return [join(heldFolder(log.root), held), join(log.dir, held), join(log.dir, fingerprint)].find(
    fs.existsSync,
  );
}

/** Copies the old bytes to `path`, and checks them. */
export async function copyOut(
  log: UndoLog,
  kept: Kept | undefined,
  size: number,
  path: string,
): Promise<void> {
  const source = bytesOf(log, kept) ?? "";
  await copyFile(source, path, fs.constants.COPYFILE_FICLONE);
  fs.chmodSync(path, 0o600);
  // A program that had the file open, such as one that logs to it, may have added to it.
  const hasGrown = fs.statSync(path).size > size;
  if (hasGrown) fs.truncateSync(path, size);
  const isRewritten = !isSmall(size) && !hasGrown && dirname(source) === log.dir && !isIntact(source);
  if (isRewritten || (await fingerprintOf(path, size)) !== kept?.fingerprint)
    throw new Error("its old bytes have been changed, perhaps by a program that had it open");
}

/** Where undo puts the files that the run wrote, when it takes them away. */
export const removedFolder = (log: UndoLog) => join(log.dir, "removed");

/** What the run wrote may be nowhere else by now. */
export async function keepRemoved(log: UndoLog, id: string, path: string): Promise<void> {
  const kept = join(removedFolder(log), id, basename(path));
  makePrivateDir(dirname(kept));
  // An undo that was killed may have left the file itself here.
  fs.rmSync(kept, { force: true });
  if (link(path, kept)) return;
  await copyFile(path, kept, fs.constants.COPYFILE_FICLONE);
  syncPath(kept);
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
