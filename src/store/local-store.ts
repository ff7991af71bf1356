// This machine's runs: single ones in runs/, and each batch's in a folder of its own under batches/.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { readTextIfThere, writePrivate } from "../platform/files.ts";
import { isLocked } from "../platform/lock.ts";
import { stateDir } from "../platform/paths.ts";
import { UndoLog } from "../undo/log.ts";
import { discard, undoRoot } from "../undo/logs.ts";
import {
  type BatchStore,
  batchOf,
  cannotRecord,
  isBatchId,
  newBatchId,
  noBatch,
  recordLock,
} from "./batches.ts";
import type { FileBatch } from "./file-batch.ts";
import { FileStore } from "./file-store.ts";
import { markStoreFolder } from "./mark.ts";
import { fileRecords, type Records } from "./records.ts";
import { inUse } from "./store.ts";

export function batchesDir(root = stateDir()): string {
  return join(root, "batches");
}

export function localStore(dir?: string): BatchStore {
  const root = dir ?? stateDir();
  const unmarked = fileRecords(root);
  const records: Records = {
    ...unmarked,
    set(key, value) {
      markStoreFolder(root);
      return unmarked.set(key, value);
    },
  };
  const folderOf = (batch?: string) => (batch ? join(batchesDir(root), batch) : join(root, "runs"));
  let latest: { batch?: string; files: FileStore } | undefined;
  const filesOf = (batch?: string) => {
    if (!latest || latest.batch !== batch) latest = { batch, files: new FileStore(folderOf(batch), records) };
    return latest.files;
  };
  const home = (id: string) => filesOf(batchOf(id));
  const dropUndo = (ids: string[]) => {
    for (const id of ids) discard(new UndoLog(undoRoot(root), `runs/${id}`));
  };
  const ledgerOf = (batch: string) => join(folderOf(batch), "ledger.json");
  /** The folder's own time changes with every lock that is taken in it, as a prune's is. */
  const ranAt = (batch: string) =>
    (statSync(ledgerOf(batch), { throwIfNoEntry: false }) ?? statSync(folderOf(batch))).mtimeMs;
  const outFile = (batch: string) => join(folderOf(batch), "out.path");
  const batchIds = () =>
    (existsSync(batchesDir(root)) ? readdirSync(batchesDir(root)) : []).filter(isBatchId);
  const newestFirst = (ids: string[]) =>
    ids.map((batch) => ({ batch, at: ranAt(batch) })).sort((a, b) => b.at - a.at);
  /** The batches that this process is running, whose runs share the one record. */
  const open = new Map<string, FileBatch>();
  /** Their open runs. The record's lock keeps other writers out, and one for each run would slow a batch down. */
  const running = new Set<string>();
  async function openBatch(batch: string, forRun?: string) {
    const { FileBatch } = await import("./file-batch.ts");
    const record = await FileBatch.open(folderOf(batch), () => open.delete(batch), forRun);
    if (record && !forRun) open.set(batch, record);
    return record;
  }
  return {
    dir,
    local: true,
    records,
    async open(id) {
      markStoreFolder(root);
      if (!open.has(batchOf(id) ?? "")) return home(id).open(id);
      if (running.has(id)) throw inUse(id);
      running.add(id);
      return home(id).open(id, () => running.delete(id));
    },
    read: (id) => home(id).read(id),
    ends: (id) => home(id).ends(id),
    getResult: (id, key) => home(id).getResult(id, key),
    async isOpen(id) {
      if (running.has(id) || (await home(id).isOpen(id))) return true;
      const batch = batchOf(id);
      if (!batch || open.has(batch) || !(await isLocked(recordLock(folderOf(batch))))) return false;
      return (await home(id).ends(id))?.last.type !== "end";
    },
    async remove(id) {
      await home(id).remove(id);
      dropUndo([id]);
    },
    ids: () => filesOf().ids(),
    batches: async () => newestFirst(batchIds()),
    async unfinished() {
      const outs = new Map(batchIds().map((batch) => [batch, readTextIfThere(outFile(batch))]));
      const ids = [...outs.keys()].filter((batch) => outs.get(batch) !== "");
      return newestFirst(ids).map(({ batch }) => ({ batch, out: outs.get(batch) }));
    },
    async setOut(batch, out) {
      try {
        writePrivate(outFile(batch), out);
      } catch (error) {
        throw cannotRecord(outFile(batch), error);
      }
    },
    async removeBatch(batch) {
      dropUndo(await filesOf(batch).ids());
      // A kill must not leave a record that has lost some of its journals.
      const bin = join(batchesDir(root), "removed");
      mkdirSync(bin, { recursive: true });
      renameSync(folderOf(batch), join(bin, batch));
      rmSync(bin, { recursive: true, force: true });
    },
    idsIn: (batch) => filesOf(batch).ids(),
    queued: async () => [],
    async createBatch() {
      markStoreFolder(root);
      const batch = newBatchId();
      (await import("./file-batch.ts")).createLedger(ledgerOf(batch));
      return (await openBatch(batch)) as FileBatch;
    },
    openBatch: (batch) => openBatch(batch),
    async joinBatch(id) {
      const batch = batchOf(id);
      if (!batch) return undefined;
      const record = open.get(batch);
      if (record) return record.member(id, async () => {});
      const own = await openBatch(batch, id);
      if (!own) throw noBatch(id);
      try {
        return own.member(id, () => own.close());
      } catch (error) {
        await own.close();
        throw error;
      }
    },
  };
}
