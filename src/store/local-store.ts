// This machine's runs: single ones in runs/, and each batch's in a folder of its own under batches/.
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { stateDir } from "../platform/paths.ts";
import { type BatchStore, batchOf, isBatchId } from "./batches.ts";
import { FileStore } from "./file-store.ts";

export function batchesDir(): string {
  return join(stateDir(), "batches");
}

const filesOf = (batch?: string) => new FileStore(batch && join(batchesDir(), batch));

export function localStore(): BatchStore {
  const home = (id: string) => filesOf(batchOf(id));
  return {
    open: (id) => home(id).open(id),
    read: (id) => home(id).read(id),
    ends: (id) => home(id).ends(id),
    getResult: (id, key) => home(id).getResult(id, key),
    isOpen: (id) => home(id).isOpen(id),
    remove: (id) => home(id).remove(id),
    ids: () => filesOf().ids(),
    batches: async () =>
      (existsSync(batchesDir()) ? readdirSync(batchesDir()) : [])
        .filter(isBatchId)
        .map((batch) => ({ batch, at: statSync(filesOf(batch).dir).mtimeMs }))
        .sort((a, b) => b.at - a.at),
    removeBatch: async (batch) => rmSync(join(batchesDir(), batch), { recursive: true, force: true }),
    idsIn: (batch) => filesOf(batch).ids(),
    ledger: async (batch, totalUsd) =>
      (await import("./file-ledger.ts")).fileLedger(join(filesOf(batch).dir, "ledger.json"), totalUsd),
  };
}
