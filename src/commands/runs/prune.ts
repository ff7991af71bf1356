// `runs --prune`: deletes old runs, and old batches whole.
import { setImmediate as breathe } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import { type BatchRecord, type BatchStore, batchOf, isBatchId } from "../../store/batches.ts";
import { print, printJson, say } from "../../terminal/print.ts";
import type { CommonOptions } from "../shared/options.ts";
import { pruneUndo } from "./prune-undo.ts";

export interface PruneOptions extends CommonOptions {
  olderThan?: number;
  keep?: number;
  dryRun?: boolean;
}

/** A batch that is `named` goes unless it is running, and nothing else does. */
export async function prune(
  store: BatchStore,
  named: string | undefined,
  options: PruneOptions,
): Promise<void> {
  const { olderThan = 0, keep = 0, dryRun = false, signal } = options;
  const before = Date.now() - olderThan;

  /** Whether the run is too recent, or else why it must stay, if it must. */
  async function standing(runId: string, replaced?: Set<string>): Promise<{ recent?: true; why?: string }> {
    // Lets Ctrl-C be heard.
    await breathe();
    signal.throwIfAborted();
    const last = named ? undefined : (await store.ends(runId))?.last;
    if (last && last.at > before) return { recent: true };
    if (await store.isOpen(runId)) return { why: "is open" };
    if (replaced?.has(runId)) return {};
    const outcome = last?.type === "end" ? last.ending.outcome : last && "interrupted";
    if (outcome === "paused") return { why: "is waiting for approval" };
    // Without its record, the batch could not be finished.
    return batchOf(runId) && outcome === "interrupted" ? { why: "was cut off" } : {};
  }

  const queued = new Set((await store.queued()).map(({ id }) => id));
  const removed: string[] = [];
  const spared: { runId: string; why: string }[] = [];
  /** False if any of these runs must stay. */
  async function mayGo(id: string, runIds: string[], replaced?: Set<string>): Promise<boolean> {
    for (const runId of runIds) {
      const { recent, why } = await standing(runId, replaced);
      if (why) spared.push({ runId: id, why: `${runId === id ? "It" : "One of its runs"} ${why}.` });
      if (recent || why) return false;
    }
    return true;
  }

  async function pruneRun(id: string): Promise<void> {
    if (queued.has(id)) return void spared.push({ runId: id, why: "It is queued." });
    if (!(await mayGo(id, [id]))) return;
    if (!dryRun) await store.remove(id);
    removed.push(id);
  }

  /** With its record open, so that nobody starts it meanwhile. */
  async function pruneBatch(id: string): Promise<void> {
    const record = await store.openBatch(id);
    try {
      if (!record) return;
      const replaced = new Set<string>();
      for await (const { run, state } of record.attempts()) if (state === "replaced") replaced.add(run);
      if (!(await mayGo(id, await store.idsIn(id), replaced))) return;
      if (await isWithWorkers(record, store))
        return void spared.push({ runId: id, why: "The workers still have some of its runs." });
      if (!dryRun) await store.removeBatch(id);
      removed.push(id);
    } finally {
      await record?.close();
    }
  }

  const candidates = named
    ? [named]
    : [await store.ids(), (await store.batches()).map(({ batch }) => batch)].flatMap((ids) =>
        ids.slice(keep),
      );
  for (const id of candidates) {
    await (isBatchId(id) ? pruneBatch(id) : pruneRun(id)).catch((error) => {
      signal.throwIfAborted();
      spared.push({ runId: id, why: messageOf(error) });
    });
  }

  if (!dryRun) await pruneUndo(store, removed, options.olderThan);

  if (options.json) return printJson({ removed, spared, dryRun });
  if (dryRun && removed.length > 0) print(removed.join("\n"));
  for (const { runId, why } of spared) say(`Kept ${runId}. ${why}`, "yellow");
  if (!named && spared.some(({ runId }) => isBatchId(runId)))
    say("`toolhelm runs BATCH --prune` deletes any batch that is not running.", "dim");
  const batches = removed.filter(isBatchId).length;
  const counts = [
    ...(named ? [] : [plural(removed.length - batches, "run")]),
    ...(named || batches > 0 ? [`${batches} ${batches === 1 ? "batch" : "batches"}`] : []),
  ];
  print(`${dryRun ? "Would delete" : "Deleted"} ${counts.join(" and ")}.`);
}

/** Between two workers a run is open nowhere, and is going on all the same. */
async function isWithWorkers(record: BatchRecord, store: BatchStore): Promise<boolean> {
  if ((await store.queued(record.id)).length > 0) return true;
  for await (const { run, state } of record.attempts()) {
    const last = state === "queued" ? (await store.ends(run))?.last : undefined;
    if (last && last.type !== "end") return true;
  }
  return false;
}
