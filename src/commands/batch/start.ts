// Starts a new batch for a results file that names none, unless that would repeat a batch that the store holds.
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import { type BatchRecord, type BatchStore, partsOf, rowKey } from "../../store/batches.ts";
import { say } from "../../terminal/print.ts";
import { liveAttempts } from "./attempts.ts";
import type { Output } from "./output.ts";
import type { Spool } from "./spool.ts";

const POLL_MS = 250;

/** The results file may have been this batch's. */
export class LostName extends ToolhelmError {
  readonly batch: string;

  constructor(out: string, batch: string) {
    super(
      "usage",
      `${out} names no batch, and a new one could repeat the writes of ${batch}, which is not finished.\nNothing was run. To go on with that batch, make the file's one line {"batch":"${batch}"}. To start a new one, delete the file.`,
    );
    this.batch = batch;
  }
}

export async function startBatch(
  spool: Spool,
  output: Output,
  store: BatchStore,
  signal: AbortSignal,
): Promise<BatchRecord> {
  const unfinished = await store.unfinished();
  const own = unfinished.filter(({ out }) => out === output.path).map(({ batch }) => batch);
  const text = output.text();
  if (text !== undefined) {
    // The store may be another than before, and the file may have been moved, or be mounted elsewhere.
    const batch = own[0] ?? output.unfinished() ?? (await withTasks(spool, store, unfinished));
    if (batch) throw new LostName(output.name, batch);
    if (text.trim()) {
      throw new ToolhelmError(
        "usage",
        `${output.name} names no batch, and a new one could repeat writes, so it was left alone.\nTo start a new batch, delete it.`,
      );
    }
  }
  for (const batch of own) {
    // Only in a database do runs outlive their command.
    if (store.local || (await stop(batch, spool, output, store, signal))) await store.setOut(batch, "");
  }
  return store.createBatch();
}

/** The first of these batches that has begun or queued one of the spool's tasks. */
async function withTasks(spool: Spool, store: BatchStore, batches: { batch: string; out?: string }[]) {
  let tasks: Set<string> | undefined;
  for (const { batch, out } of batches) {
    tasks ??= new Set(Array.from(spool, ({ id, work }) => rowKey(id) + work));
    const runs = [...(await store.queued(batch)).map(({ id }) => id), ...(await store.idsIn(batch))];
    if (!runs.map(partsOf).some(({ row, work }) => tasks?.has(row + work))) continue;
    if (out !== undefined) return batch;
    // Format 1 did not say whether a batch was finished.
    for (const run of runs) {
      const last = (await store.ends(run))?.last;
      if (last?.type !== "end" || last.ending.outcome !== "done") return batch;
    }
  }
  return undefined;
}

/** Stops the runs of a batch whose results were deleted. False if it is another machine's, with the same path. */
async function stop(batch: string, spool: Spool, output: Output, store: BatchStore, signal: AbortSignal) {
  let record: BatchRecord | undefined;
  try {
    record = await store.openBatch(batch);
  } catch (error) {
    const busy = error instanceof ToolhelmError && error.code === "busy";
    if (busy && !(await withTasks(spool, store, [{ batch, out: output.path }]))) return false;
    throw error;
  }
  try {
    const live = record ? await liveAttempts(record, store) : [];
    if (live.length === 0) return true;
    say(`! Stopping ${plural(live.length, "run")} of ${batch}, whose ${output.name} is gone.`, "yellow");
    await record?.put(live.map((attempt) => ({ ...attempt, state: "withdrawn" })));
    // A call in flight must not land on top of the new batch's.
    for (const { run } of live) while (await store.isOpen(run)) await sleep(POLL_MS, undefined, { signal });
    return true;
  } finally {
    await record?.close();
  }
}
