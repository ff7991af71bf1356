// Takes one step back on the disk. Each does so in one rename or removal, so a killed undo can be run again.

import * as fs from "node:fs";
import { join } from "node:path";
import { inherit } from "../platform/files.ts";
import { sha256 } from "../platform/sha256.ts";
import { copyOut } from "./bytes.ts";
import type { UndoLog } from "./log.ts";
import { isScratch, scratchOf } from "./scratch.ts";
import type { Entry, Move, Replacement } from "./steps.ts";

export async function restore(log: UndoLog, step: Replacement | Move): Promise<void> {
  const { path } = step;
  if (step.type === "move") return fs.renameSync(path, step.from);
  const { before, after } = step;
  if (!before) return after?.kind === "folder" ? removeFolder(path) : fs.unlinkSync(path);

  const { draft } = scratchOf(path);
  if (before.target !== undefined) {
    fs.symlinkSync(before.target, draft);
    if (process.getuid?.() === 0) fs.lchownSync(draft, before.uid, before.gid);
  } else {
    if (before.kind === "folder") fs.mkdirSync(draft, 0o700);
    else await rebuild(draft, log, step, before);
    const fd = fs.openSync(draft, before.kind === "folder" ? "r" : "r+");
    try {
      inherit(fd, before);
      if (before.kind === "file") fs.fsyncSync(fd);
    } finally {
      fs.closeSync(fd);
    }
  }
  fs.lutimesSync(draft, Date.now() / 1000, before.mtimeMs / 1000);
  fs.renameSync(draft, path);
}

/** One that holds nothing but what a kill has left. */
export function removeFolder(folder: string): void {
  for (const name of fs.readdirSync(folder).filter(isScratch))
    fs.rmSync(join(folder, name), { recursive: true, force: true });
  fs.rmdirSync(folder);
}

async function rebuild(draft: string, log: UndoLog, step: Replacement, before: Entry): Promise<void> {
  const { path, splice, kept } = step;
  if (!splice) return copyOut(log, kept, before.size, draft);
  const now = fs.readFileSync(path);
  const removed = Buffer.from(splice.removed, "base64");
  const old = Buffer.concat([now.subarray(0, splice.at), removed, now.subarray(splice.at + splice.added)]);
  if (sha256(old) !== before.hash) throw new Error("it has just changed");
  fs.writeFileSync(draft, old, { mode: 0o600 });
}
