// Keeps a fixed number of runs in flight, and stops them all for a cause that they share.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { AgentEvent, RunResult } from "../../core/events.ts";
import type { Opening } from "../../runtime/options.ts";
import type { Ledger } from "../../store/batches.ts";
import { storedResult } from "../../store/result.ts";
import type { Store } from "../../store/store.ts";
import type { Runner } from "../shared/runner.ts";
import { isTotalLimit, type Job, stands } from "./plan.ts";

export type Stop = Pick<RunResult, "outcome" | "reason">;

interface Dispatch {
  runner: Runner;
  store: Store;
  ledger: Ledger;
  opening: Opening;
  retry?: boolean;
  signal: AbortSignal;
  onEvent(event: AgentEvent): void;
  onResult(job: Job, result: RunResult): void;
}

const WARM_UP_MS = 5000;
const FAILURES_IN_A_ROW = 10;

/** Gives what stopped the batch early, if anything did. A run that was stopped with it gets no result. */
export async function dispatch(jobs: Iterable<Job>, how: Dispatch): Promise<Stop | undefined> {
  const { runner, store, ledger, onEvent } = how;
  const broken = new AbortController();
  const signal = AbortSignal.any([how.signal, broken.signal]);
  setMaxListeners(0, signal);
  const queue = jobs[Symbol.iterator]();
  let stop: Stop | undefined;
  let failures = 0;

  async function carryOut(job: Job): Promise<void> {
    const { runId, text } = job;
    const last = (await store.ends(runId))?.last;
    const ended = last?.type === "end" ? last.ending : undefined;
    if (ended && stands(ended, how.retry)) return how.onResult(job, await storedResult(store, runId));
    const message = last && (await hasTask(store, runId)) ? undefined : text;
    const budget = ledger.budgetFor(runId);
    const result = await runner.drive(runId, { ...how.opening, message, signal, onEvent, budget });
    if (result.outcome === "interrupted" && signal.aborted) return;
    if (stopsAll(result)) {
      stop ??= result;
      return;
    }
    how.onResult(job, result);
    // Rows that failed before come first in a rerun, and must not keep it from reaching the others.
    if (result.outcome !== "failed") failures = 0;
    else if (ended?.outcome !== "failed" && ++failures >= FAILURES_IN_A_ROW) {
      stop ??= { outcome: "failed", reason: `${failures} rows in a row failed. The last: ${result.reason}` };
    }
  }

  /** Out of money, it still collects the runs that were begun: some have finished, or need no more. */
  function take(): Job | undefined {
    while (!signal.aborted && (!stop || isTotalLimit(stop))) {
      const job: Job | undefined = queue.next().value;
      if (!job || !stop || job.begun) return job;
    }
    return undefined;
  }

  const working = new Set<Promise<void>>();
  function start(job: Job): Promise<void> {
    const done = carryOut(job)
      .catch((error) => broken.abort(error))
      .finally(() => working.delete(done));
    working.add(done);
    return done;
  }
  async function lane(first: Job): Promise<void> {
    for (let job: Job | undefined = first; job; job = take()) await start(job);
  }

  // One run goes ahead: it writes the cache that the rest then read, and meets a missing key alone.
  const lanes: Promise<void>[] = [];
  for (let job = take(); job; job = lanes.length < runner.concurrency ? take() : undefined) {
    lanes.push(lane(job));
    if (lanes.length > 1) continue;
    await Promise.race([...working, runner.warm ?? [], sleep(WARM_UP_MS, undefined, { ref: false })].flat());
  }
  await Promise.all(lanes);
  queue.return?.();
  if (broken.signal.aborted) throw broken.signal.reason;
  return how.signal.aborted ? { outcome: "interrupted", reason: "Interrupted." } : stop;
}

function stopsAll(result: RunResult): boolean {
  const { outcome, cause } = result;
  if (outcome === "failed") return cause === "billing" || cause === "not_found";
  return outcome === "unauthorized" || outcome === "unavailable" || isTotalLimit(result);
}

/** A kill can fall between a journal's header and its task. */
async function hasTask(store: Store, id: string): Promise<boolean> {
  for await (const fact of store.read(id)) if (fact.type === "user") return true;
  return false;
}
