// This machine's runs: single ones in runs/, and each batch's in a folder of its own under batches/.
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { stateDir } from "../platform/paths.ts";
import { type BatchStore, batchOf, isBatchId } from "./batches.ts";
import { FileStore } from "./file-store.ts";
import { fileRecords } from "./records.ts";

export function batchesDir(root = stateDir()): string {
  return join(root, "batches");
}

export function localStore(dir?: string): BatchStore {
  const root = dir ?? stateDir();
  const records = fileRecords(root);
  const folderOf = (batch?: string) => (batch ? join(batchesDir(root), batch) : join(root, "runs"));
  const filesOf = (batch?: string) => new FileStore(folderOf(batch), records);
  const home = (id: string) => filesOf(batchOf(id));
  return {
    dir,
    records,
    open: (id) => home(id).open(id),
    read: (id) => home(id).read(id),
    ends: (id) => home(id).ends(id),
    getResult: (id, key) => home(id).getResult(id, key),
    isOpen: (id) => home(id).isOpen(id),
    remove: (id) => home(id).remove(id),
    ids: () => filesOf().ids(),
    batches: async () =>
      (existsSync(batchesDir(root)) ? readdirSync(batchesDir(root)) : [])
        .filter(isBatchId)
        .map((batch) => ({ batch, at: statSync(folderOf(batch)).mtimeMs }))
        .sort((a, b) => b.at - a.at),
    removeBatch: async (batch) => rmSync(folderOf(batch), { recursive: true, force: true }),
    idsIn: (batch) => filesOf(batch).ids(),
    ledger: async (batch, totalUsd) =>
      (await import("./file-ledger.ts")).fileLedger(join(folderOf(batch), "ledger.json"), totalUsd),
  };
}
