// Works out what is left of a batch, from its tasks, its results so far and its journals.
import { closeSync, openSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { ToolhelmError } from "../../core/errors.ts";
import type { Cause, Ending } from "../../core/facts.ts";
import { canonical, type JsonObject } from "../../core/json.ts";
import { clip, plural } from "../../core/text.ts";
import { makePrivateDir } from "../../platform/files.ts";
import { type BatchStore, batchRunId, rowOf } from "../../store/batches.ts";
import { lines } from "../../store/lines.ts";
import { type Output, type ResultRow, writing } from "./output.ts";
import type { Task } from "./tasks.ts";

export interface Job extends Task {
  runId: string;
  /** An earlier run of the batch got as far as opening its journal. */
  begun?: boolean;
}

/** What is known of each row, in a byte. */
const [BEGUN, SKIP] = [1, 2];

export type Counts = Partial<Record<Ending["outcome"], number>>;

export interface Plan {
  batch: string;
  total: number;
  /** Of the results that stand. */
  counts: Counts;
  /** Results whose row is no longer in the input. They are kept. */
  strays: number;
  /** Read from disk as they are wanted. */
  jobs: Iterable<Job>;
}

interface Options {
  retry?: boolean;
  redoChanged?: boolean;
  dryRun?: boolean;
  outputSchema?: JsonObject;
  signal: AbortSignal;
}

export function isTotalLimit({ cause }: { outcome: string; cause?: Cause }): boolean {
  return cause === "shared_budget";
}

/** Whether a rerun leaves the run as it is. Going on from a limit grants a new allowance, so it must be asked for. */
export function stands(ending: Ending, retry = false): boolean {
  if (ending.outcome === "done") return true;
  return !retry && ["limit", "refused", "incomplete"].includes(ending.outcome) && !isTotalLimit(ending);
}

export async function plan(
  tasks: AsyncIterable<Task>,
  output: Output,
  store: BatchStore,
  options: Options,
): Promise<Plan> {
  const batch = await output.batch();
  const total = await spool(tasks, batch, output.spool, options);

  // By row, the result on file. Only a rerun has any.
  const results = new Map<string, Pick<ResultRow, "runId" | "outcome"> & { holds: boolean }>();
  for await (const row of output.rows()) {
    const { runId, outcome } = row;
    results.set(String(row.id), { runId, outcome, holds: await holds(row, store, options.retry) });
  }
  const hadResults = results.size > 0;
  const started = new Set(await store.idsIn(batch));
  const startedRows = new Set([...started].map(rowOf));

  const marks = new Uint8Array(total);
  const counts: Counts = {};
  const changed: string[] = [];
  let [index, changes, strays] = [0, 0, results.size];
  for (const { id, line, runId } of results.size + started.size > 0 ? jobsIn(output.spool) : []) {
    const result = results.get(String(id));
    if (result) strays--;
    if (started.has(runId)) marks[index] = BEGUN;
    if (result ? result.runId !== runId : startedRows.has(rowOf(runId)) && !started.has(runId)) {
      if (++changes <= 5) changed.push(`line ${line} (id ${clip(String(id), 80)})`);
      results.delete(String(id));
    } else if (result?.holds) {
      marks[index] = SKIP;
      counts[result.outcome] = (counts[result.outcome] ?? 0) + 1;
    } else results.delete(String(id));
    index++;
  }
  if (changes > 0 && !options.redoChanged) {
    throw new ToolhelmError(
      "usage",
      `The task, --output-schema or --dry-run of ${plural(changes, "row")} has changed since it ran: ${changed.join(", ")}${changes > 5 ? " and more" : ""}.\nNothing was run. Add --redo-changed to start those rows afresh and replace their results, or give another --out.`,
    );
  }
  if (hadResults && started.size === 0 && !options.retry && marks.some((mark) => mark !== SKIP)) {
    throw new ToolhelmError(
      "usage",
      `The journals behind ${output.name} are not here, so runs that were in flight would start over and the dollars would count from 0.\nNothing was run. Use the same --database or TOOLHELM_HOME as before, or add --retry to go on without them.`,
    );
  }
  // Deleting as it goes keeps one row for each id.
  await output.begin(
    batch,
    ({ id, runId }) => results.get(String(id))?.runId === runId && results.delete(String(id)),
  );
  return { batch, total, counts, strays, jobs: jobsIn(output.spool, marks) };
}

/** A result holds unless its run should go on, or someone has since resumed it by hand. */
async function holds(row: ResultRow, store: BatchStore, retry?: boolean): Promise<boolean> {
  if (row.outcome === "done") return true;
  const last = (await store.ends(row.runId))?.last;
  // With its journal gone, a run could only start over, and repeat what it had done.
  if (!last) return !retry && row.turns > 0;
  return (
    last.type === "end" &&
    last.ending.outcome === row.outcome &&
    stands(last.ending, retry) &&
    last.totals.turns === row.turns
  );
}

/** The tasks are copied as they are checked, so that editing the input during a batch changes nothing. */
async function spool(tasks: AsyncIterable<Task>, batch: string, path: string, options: Options) {
  // With the text, these make a row's work. A dry run's result must not pass for a real one.
  const terms = canonical([options.outputSchema, options.dryRun]);
  const fd = writing(path, () => {
    makePrivateDir(dirname(path));
    return openSync(path, "w", 0o600);
  });
  let count = 0;
  try {
    for await (const task of tasks) {
      options.signal.throwIfAborted();
      const job: Job = { ...task, runId: batchRunId(batch, String(task.id), terms + task.text) };
      writing(path, () => writeFileSync(fd, `${JSON.stringify(job)}\n`));
      count++;
    }
  } finally {
    closeSync(fd);
  }
  return count;
}

function* jobsIn(path: string, marks?: Uint8Array): Generator<Job> {
  let index = 0;
  for (const { text } of lines(path)) {
    const mark = marks?.[index++];
    if (mark !== SKIP) yield { ...JSON.parse(text), begun: mark === BEGUN };
  }
}
