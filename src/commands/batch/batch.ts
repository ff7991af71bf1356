// The `batch` command: check every row, work out what is left, run it, and report.
import { statSync } from "node:fs";
import { readOutputSchema } from "../../config/output-schema.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { AgentEvent, RunResult } from "../../core/events.ts";
import { canonical } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { createRules } from "../../policy/rules.ts";
import { remainingText } from "../../rounds/words.ts";
import { type Attempt, type BatchRecord, type BatchStore, rowKey } from "../../store/batches.ts";
import { storedResult } from "../../store/result.ts";
import { hasHungUp } from "../../terminal/exit.ts";
import { say } from "../../terminal/print.ts";
import { type AgentFlagOptions, flagsOf } from "../shared/options.ts";
import { type Capacity, type Runner, type Workers, withLocalRunner } from "../shared/runner.ts";
import { withStore } from "../shared/store.ts";
import type { TemporalOptions } from "../worker/sdk.ts";
import { latestAttempts } from "./attempts.ts";
import { dispatch } from "./dispatch.ts";
import { Output } from "./output.ts";
import { countsWithoutRecord, type Job, type Plan, plan } from "./plan.ts";
import { Progress } from "./progress.ts";
import { asRow, type RowContext } from "./row.ts";
import { Spool } from "./spool.ts";
import { startBatch } from "./start.ts";
import { type Summary, summarise } from "./summary.ts";
import { type TaskOptions, tasksOf } from "./tasks.ts";

export interface BatchOptions extends AgentFlagOptions, Capacity, TaskOptions, TemporalOptions {
  out: string;
  outputSchema?: string;
  maxTotalCost?: number;
  retry?: boolean;
  redoChanged?: boolean;
  batchApi?: boolean;
}

export async function batch(file: string, options: BatchOptions): Promise<number> {
  let accepted = false;
  try {
    return await runBatch(file, options, () => {
      accepted = true;
    });
  } catch (error) {
    if (accepted || !options.database || !(error instanceof ToolhelmError)) throw error;
    const { acceptChanges, dryRun, ...flags } = flagsOf(options);
    throw await (await import("./refusal.ts")).restrain(error, flags, options);
  }
}

/** Calls `onAccepted` once the command's flags are the batch's. */
async function runBatch(file: string, options: BatchOptions, onAccepted: () => void): Promise<number> {
  const [from, to] = [file, options.out].map((path) => statSync(path, { throwIfNoEntry: false }));
  if (from && from.ino === to?.ino && from.dev === to.dev)
    throw new ToolhelmError("usage", "--out is the input file. Give the results a file of their own.");
  if (options.batchApi && (options.temporal || options.database))
    throw new ToolhelmError(
      "usage",
      "--batch-api keeps its batches in this machine's state folder, so it does not work with --temporal or --database, or with their variables.",
    );
  const { acceptChanges, dryRun, ...flags } = flagsOf(options);
  // A malformed rule must not reach the record, where runs in flight would meet it.
  createRules(flags);
  const go = async (runner: Runner, store: BatchStore) => {
    const output = await Output.open(options.out);
    const spool = new Spool(output.spoolPath);
    let record: BatchRecord | undefined;
    try {
      const outputSchema = options.outputSchema ? readOutputSchema(options.outputSchema) : undefined;
      // A dry run's result must not pass for a real one.
      await spool.fill(tasksOf(file, options), canonical([outputSchema, dryRun]), options.signal);
      const named = await output.batch();
      record = await (named ? store.openBatch(named) : startBatch(spool, output, store, options.signal));
      if (!record) {
        const found = await countsWithoutRecord(spool, output, options);
        const figures = { ...found, total: spool.count, left: 0, lostUsd: 0, elapsedMs: 0 };
        return summarise({ ...figures, batch: named as string, out: output.name }, options.json);
      }
      const work = await plan(spool, output, record, store, { ...options, flags });
      onAccepted();
      if (work.strays > 0)
        say(`! Keeping ${plural(work.strays, "result")} whose id is no longer in ${file}.`, "yellow");
      if (work.withdrawn > 0)
        say(
          `! Stopping ${plural(work.withdrawn, "submitted run")} whose id is no longer in ${file}.`,
          "yellow",
        );
      const context = {
        ...{ runner, store, record, retry: options.retry, dryRun: dryRun === true },
        drive: { outputSchema, acceptChanges, signal: options.signal },
        queued: work.queued,
      };
      return summarise(await runAll(work, spool, output, context), options.json);
    } finally {
      spool.remove();
      output.close();
      await record?.close();
    }
  };
  if (!options.temporal)
    return withStore(options, (store) => withLocalRunner(options, store, (runner) => go(runner, store)));
  const { withSubmitter } = await import("../worker/submit.ts");
  return withSubmitter(options, (submitter, store) =>
    go(
      {
        remote: submitter,
        concurrency: options.concurrency,
        drive: (id, drive) => submitter.drive(id, drive),
      },
      store,
    ),
  );
}

async function runAll(work: Plan, spool: Spool, output: Output, context: RowContext): Promise<Summary> {
  const { record, drive } = context;
  const { total } = work;
  const progress = new Progress(work, record);
  if (progress.finished > 0) say(`${progress.finished} of ${total} already in ${output.name}.`, "dim");
  const onEvent = (event: AgentEvent) => progress.onEvent(event);
  const { submissions } = record;
  const rounds = submissions && context.runner.startRounds?.(submissions, (text) => progress.onWait(text));
  const onResult = (job: Job, result: RunResult) => {
    output.append(job.id, result);
    progress.onResult(job, result);
  };
  const stop = await dispatch(
    work.jobs,
    { ...context, drive: { ...drive, onEvent } },
    onResult,
    rounds,
  ).finally(() => {
    rounds?.stop();
    progress.stop();
  });
  if (submissions?.outstanding.length && (!stop || stop.outcome === "limit"))
    await context.runner.collectRest?.(submissions);
  const remaining = submissions && remainingText(submissions);
  if (remaining) say(remaining, "yellow");
  if (context.runner.remote && drive.signal.aborted && !hasHungUp())
    await cancelRest(context.runner.remote, record);
  output.check();
  if (output.disturbed) await restore(spool, output, context);
  const { counts, finished, elapsedMs } = progress;
  const figures = { ...(await record.spending()), total, counts, left: total - finished, elapsedMs };
  // Emptying the file may now start a new batch, as deleting it does.
  if (counts.done === total) {
    await context.store.setOut(record.id, "");
    output.finish();
  }
  return { ...figures, batch: record.id, out: output.name, stop };
}

/** An earlier command may have submitted runs that this one had not come to yet. */
async function cancelRest(workers: Workers, record: BatchRecord): Promise<void> {
  const rest: Attempt[] = [];
  for await (const attempt of record.attempts()) if (attempt.state === "queued") rest.push(attempt);
  await Promise.all(rest.map(({ run }) => workers.cancel(run)));
  await record.put(rest.map((attempt) => ({ ...attempt, state: "interrupted" })));
}

/** Puts back, from the record, any line that the results file has lost. */
async function restore(spool: Spool, output: Output, { record, store, dryRun }: RowContext): Promise<void> {
  const present = new Set<string>();
  await output.rewrite(record.id, ({ id }) => !present.has(rowKey(id)) && Boolean(present.add(rowKey(id))));
  const attempts = await latestAttempts(record, store);
  for (const { id } of spool) {
    const { run = "", state = "queued" } = attempts.get(rowKey(id)) ?? {};
    if (
      present.has(rowKey(id)) ||
      ["queued", "started", "replaced", "withdrawn", "interrupted"].includes(state)
    )
      continue;
    const ended = (await store.ends(run))?.last.type === "end";
    const ending = ended
      ? undefined
      : ({ outcome: "failed", reason: "The workers gave up on this run." } as const);
    output.append(id, asRow(await storedResult(store, run, ending), dryRun));
  }
}
