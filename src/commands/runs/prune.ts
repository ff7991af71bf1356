// `runs --prune`: deletes old runs, and old batches whole.
import { setImmediate as breathe } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import { type BatchStore, isBatchId } from "../../store/batches.ts";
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
  async function standing(runId: string, inBatch: boolean): Promise<{ recent?: true; why?: string }> {
    // Lets Ctrl-C be heard.
    await breathe();
    signal.throwIfAborted();
    const last = named ? undefined : (await store.ends(runId))?.last;
    if (last && last.at > before) return { recent: true };
    if (await store.isOpen(runId)) return { why: "is open" };
    const outcome = last?.type === "end" ? last.ending.outcome : last && "interrupted";
    if (outcome === "paused") return { why: "is waiting for approval" };
    // With no journal, a rerun of the batch would start that row over and repeat its writes.
    return inBatch && outcome === "interrupted" ? { why: "was cut off" } : {};
  }

  const removed: string[] = [];
  const spared: { runId: string; why: string }[] = [];
  async function pruneOne(id: string): Promise<void> {
    const isBatch = isBatchId(id);
    for (const runId of isBatch ? await store.idsIn(id) : [id]) {
      const { recent, why } = await standing(runId, isBatch);
      if (why) spared.push({ runId: id, why: `${isBatch ? "One of its runs" : "It"} ${why}.` });
      if (recent || why) return;
    }
    if (!dryRun) await (isBatch ? store.removeBatch(id) : store.remove(id));
    removed.push(id);
  }

  const candidates = named
    ? [named]
    : [await store.ids(), (await store.batches()).map(({ batch }) => batch)].flatMap((ids) =>
        ids.slice(keep),
      );
  for (const id of candidates) {
    await pruneOne(id).catch((error) => {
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
