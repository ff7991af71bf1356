// Carries out one row: puts its attempt on record, and has the runner start it or go on with it.
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import type { Fact } from "../../core/facts.ts";
import { clip } from "../../core/text.ts";
import type { Attempt, BatchRecord, BatchStore } from "../../store/batches.ts";
import { storedResult } from "../../store/result.ts";
import type { Store } from "../../store/store.ts";
import type { Drive, Runner } from "../shared/runner.ts";
import { type Job, type Plan, stands, wasLeftDry } from "./plan.ts";

export interface RowContext {
  runner: Runner;
  store: BatchStore;
  record: BatchRecord;
  /** All but the flags, which a run takes from the record. */
  drive: Drive & { signal: AbortSignal };
  retry?: boolean;
  dryRun: boolean;
  /** As they were when this command began. */
  queued: Plan["queued"];
}

const POLL_MS = 250;
/** An attempt with one of these has a journal. */
const JOURNALED = ["done", "limit", "paused", "refused", "incomplete"];

/** Undefined if the batch is stopped first. */
export async function carryOut(
  { id, runId, text, earlier }: Job,
  context: RowContext,
): Promise<RunResult | undefined> {
  const { runner, store, record, drive, dryRun } = context;
  const stopped = () => drive.signal.aborted || drive.abandon?.aborted;
  // The attempt that is replaced may have a call in flight, which must not land on top of this one's.
  while (earlier?.state === "replaced" && !stopped() && (await store.isOpen(earlier.run))) {
    const note = `Row ${clip(String(id), 80)} waits for its earlier run, ${earlier.run}, to finish the request or call that it has in flight.`;
    drive.onEvent?.({ type: "notice", text: note });
    await sleep(POLL_MS);
  }
  if (stopped()) return undefined;

  const last = earlier?.run === runId ? (await store.ends(runId))?.last : undefined;
  if (earlier?.run === runId && last?.type !== "end" && (await hasLostFacts(store, earlier))) {
    throw new ToolhelmError(
      "storage",
      `Row ${clip(String(id), 80)} was begun, and the journal of its run ${runId} is gone or cut short, so it could only start over. Restore that, or take the row out of the input.`,
    );
  }
  const at = last ? last.n + 1 : 0;
  if (last?.type === "end" && stands(last.ending, context.retry) && context.queued.get(runId) !== at) {
    const result = await storedResult(store, runId);
    if (!wasLeftDry(result, dryRun)) return result;
  }
  if (earlier?.run === runId) await runner.remote?.reclaim(runId);
  await record.put([{ run: runId, state: runner.remote ? "queued" : "started", dryRun }]);
  // A kill can fall between a journal's header and its task.
  const message = last && (await hasFact(store, runId, "user")) ? undefined : text;
  return asRow(await runner.drive(runId, { message, at, ...drive }), dryRun);
}

/** What is this row's own trouble is a failure of the row, which a rerun tries again. */
export function asRow(result: RunResult, dryRun: boolean): RunResult {
  if (result.cause === "forbidden") return { ...result, outcome: "failed" };
  if (!stands(result) || !wasLeftDry(result, dryRun)) return result;
  const reason =
    "A worker with --dry-run took this row, and left its calls out. Run it again on other workers.";
  return { ...result, outcome: "failed", reason, answer: "", output: undefined };
}

/** Whether the record knows of more than the journal holds. A write is on record only once its intent is on disk. */
async function hasLostFacts(store: Store, { run, state, wrote }: Attempt): Promise<boolean> {
  if (wrote) return !(await hasFact(store, run, "intent"));
  return JOURNALED.includes(state) && !(await hasFact(store, run, "user"));
}

async function hasFact(store: Store, id: string, type: Fact["type"]): Promise<boolean> {
  for await (const fact of store.read(id)) if (fact.type === type) return true;
  return false;
}
