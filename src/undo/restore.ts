// Takes one step back on the disk. Each does so in one rename or removal, so a killed undo can be run again.
import * as fs from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { inherit } from "../platform/files.ts";
import { bytesOf } from "./bytes.ts";
import type { UndoLog } from "./log.ts";
import { isScratch, scratchOf } from "./scratch.ts";
import { type Entry, hashFile, type Move, type Replacement } from "./steps.ts";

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
  const { path, splice } = step;
  if (splice) {
    const now = fs.readFileSync(path);
    const parts = [
      now.subarray(0, splice.at),
      Buffer.from(splice.removed, "base64"),
      now.subarray(splice.at + splice.added),
    ];
    fs.writeFileSync(draft, Buffer.concat(parts), { mode: 0o600 });
  } else {
    await copyFile(bytesOf(log, step) ?? "", draft, fs.constants.COPYFILE_FICLONE);
    fs.chmodSync(draft, 0o600);
    // A program that had the file open, such as one that logs to it, may have added to it.
    fs.truncateSync(draft, before.size);
  }
  if ((await hashFile(draft)) !== before.hash) throw new Error("its old bytes are damaged");
}
