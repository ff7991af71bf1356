// Keeps a fixed number of runs in flight, and stops them all for a cause that they share.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { RunResult } from "../../core/events.ts";
import { clip } from "../../core/text.ts";
import type { Rounds } from "../../rounds/rounds.ts";
import { isTotalLimit, type Job } from "./plan.ts";
import { carryOut, type RowContext } from "./row.ts";

export type Stop = Pick<RunResult, "outcome" | "reason" | "cause">;

const WARM_UP_MS = 5000;
const FAILURES_IN_A_ROW = 10;

/** Gives what stopped the batch early, if anything did. A run that was stopped with it gets no result. */
export async function dispatch(
  jobs: Iterable<Job>,
  given: RowContext,
  onResult: (job: Job, result: RunResult) => void,
  rounds?: Rounds,
): Promise<Stop | undefined> {
  const { runner, record, dryRun, drive } = given;
  const broken = new AbortController();
  const signal = AbortSignal.any([drive.signal, broken.signal]);
  setMaxListeners(0, signal, drive.signal, broken.signal);
  // This process's own trouble is no reason to cancel runs that are elsewhere.
  const context = {
    ...given,
    drive: { ...drive, ...(runner.remote ? { abandon: broken.signal } : { signal }) },
  };
  const queue = jobs[Symbol.iterator]();
  let stop: Stop | undefined;
  let failures = 0;

  function inRounds(rounds: Rounds, job: Job) {
    let { earlier } = job;
    return rounds.carry((seat) => {
      const result = carryOut({ ...job, earlier }, { ...context, drive: { ...context.drive, seat } });
      // Every row may be waiting at once, and the task is in the journal from now on.
      [job.text, earlier] = ["", { run: job.runId, state: "started" }];
      return result;
    }, signal);
  }

  async function finish(job: Job): Promise<void> {
    const result = await (rounds ? inRounds(rounds, job) : carryOut(job, context));
    if (!result) return;
    const { outcome, cause, reason } = result;
    const stopped = stopsAll(result) || (outcome === "interrupted" && signal.aborted);
    await record.put([{ run: job.runId, state: stopped ? "interrupted" : outcome, dryRun }]);
    if (stopsAll(result))
      stop ??= {
        outcome,
        cause,
        reason: isTotalLimit(result) ? reason : `Row ${clip(String(job.id), 80)}: ${reason}`,
      };
    if (stopped) return;
    onResult(job, result);
    // Rows that failed before come first in a rerun, and must not keep it from reaching the others.
    if (outcome !== "failed") failures = 0;
    else if (job.earlier?.state !== "failed" && ++failures >= FAILURES_IN_A_ROW)
      stop ??= { outcome: "failed", reason: `${failures} rows in a row failed. The last: ${reason}` };
  }

  /** Out of money, it still collects the runs that were begun: some have finished, or need no more. */
  function take(): Job | undefined {
    while (!signal.aborted && (!stop || isTotalLimit(stop))) {
      const job: Job | undefined = queue.next().value;
      if (!job || !stop || job.earlier?.run === job.runId) return job;
    }
    return undefined;
  }

  const working = new Set<Promise<void>>();
  function start(job: Job): Promise<void> {
    const done = finish(job)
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
    if (rounds) {
      void start(job);
      await rounds.room();
      continue;
    }
    lanes.push(lane(job));
    if (lanes.length > 1) continue;
    await Promise.race([...working, runner.warm ?? [], sleep(WARM_UP_MS, undefined, { ref: false })].flat());
  }
  await Promise.all([...lanes, ...working]);
  queue.return?.();
  if (broken.signal.aborted) throw broken.signal.reason;
  return drive.signal.aborted ? { outcome: "interrupted", reason: "Interrupted." } : stop;
}

function stopsAll(result: RunResult): boolean {
  const { outcome, cause } = result;
  if (outcome === "failed") return cause === "billing" || cause === "not_found";
  return outcome === "unauthorized" || outcome === "unavailable" || isTotalLimit(result);
}
