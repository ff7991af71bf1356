// The `batch` command: check every row, work out what is left, run it, and report.
import { statSync } from "node:fs";
import { readOutputSchema } from "../../config/output-schema.ts";
import { ToolhelmError } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import type { BatchStore } from "../../store/batches.ts";
import { say } from "../../terminal/print.ts";
import { type AgentFlagOptions, flagsOf } from "../shared/options.ts";
import { type Capacity, type Runner, withLocalRunner } from "../shared/runner.ts";
import { withStore } from "../shared/store.ts";
import type { TemporalOptions } from "../worker/sdk.ts";
import { dispatch } from "./dispatch.ts";
import { Output } from "./output.ts";
import { plan } from "./plan.ts";
import { Progress } from "./progress.ts";
import { summarise } from "./summary.ts";
import { type TaskOptions, tasksOf } from "./tasks.ts";

export interface BatchOptions extends AgentFlagOptions, Capacity, TaskOptions, TemporalOptions {
  out: string;
  outputSchema?: string;
  maxTotalCost?: number;
  retry?: boolean;
  redoChanged?: boolean;
}

export async function batch(file: string, options: BatchOptions): Promise<number> {
  const [from, to] = [file, options.out].map((path) => statSync(path, { throwIfNoEntry: false }));
  if (from && from.ino === to?.ino && from.dev === to.dev)
    throw new ToolhelmError("usage", "--out is the input file. Give the results a file of their own.");
  const go = async (runner: Runner, store: BatchStore) => {
    const output = await Output.open(options.out);
    try {
      return await carryOut(file, output, store, runner, options);
    } finally {
      output.close();
    }
  };
  if (!options.temporal)
    return withStore(options, (store) => withLocalRunner(options, store, (runner) => go(runner, store)));
  const { withSubmitter } = await import("../worker/submit.ts");
  return withSubmitter(options, (submitter, store) =>
    go({ concurrency: options.concurrency, drive: (id, drive) => submitter.drive(id, drive) }, store),
  );
}

async function carryOut(
  file: string,
  output: Output,
  store: BatchStore,
  runner: Runner,
  options: BatchOptions,
) {
  const { retry, signal } = options;
  const outputSchema = options.outputSchema ? readOutputSchema(options.outputSchema) : undefined;
  const work = await plan(tasksOf(file, options), output, store, { ...options, outputSchema });
  const { batch, total, strays } = work;
  if (strays > 0) say(`! Keeping ${plural(strays, "result")} whose id is no longer in ${file}.`, "yellow");

  const ledger = await store.ledger(batch, options.maxTotalCost);
  const progress = new Progress(work, ledger);
  if (progress.finished > 0) say(`${progress.finished} of ${total} already in ${output.name}.`, "dim");
  try {
    const stop = await dispatch(work.jobs, {
      runner,
      store,
      ledger,
      retry,
      signal,
      opening: { ...flagsOf(options), outputSchema },
      onEvent: (event) => progress.onEvent(event),
      onResult(job, result) {
        const { outcome, answer, ...rest } = result;
        output.append({ id: job.id, outcome, answer, ...rest });
        progress.onResult(job, result);
      },
    }).finally(() => progress.stop());
    const { counts, finished, elapsedMs } = progress;
    const figures = { ...(await ledger.read()), total, counts, left: total - finished, elapsedMs };
    return summarise({ ...figures, batch, out: output.name, stop }, options.json);
  } finally {
    await ledger.close();
  }
}
