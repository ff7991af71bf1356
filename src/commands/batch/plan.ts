// Works out what is left of a batch, from its tasks and its record, and brings the record and the results file
// into line with this command.
import { ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import type { Cause, Ending, Flags } from "../../core/facts.ts";
import { clip, plural } from "../../core/text.ts";
import {
  type Attempt,
  attemptId,
  type BatchRecord,
  type BatchStore,
  partsOf,
  rowKey,
} from "../../store/batches.ts";
import { latestAttempts } from "./attempts.ts";
import type { Output, ResultRow } from "./output.ts";
import type { Spool, Spooled } from "./spool.ts";
import type { Task } from "./tasks.ts";

export interface Job extends Task {
  runId: string;
  /** The row's attempt so far: this very run, or one that it replaces. */
  earlier?: Attempt;
}

export type Counts = Partial<Record<Ending["outcome"], number>>;

export interface Plan {
  total: number;
  /** Of the results that stand. */
  counts: Counts;
  /** Results whose row is no longer in the input. They are kept. */
  strays: number;
  /** Runs that the workers had, and whose row is no longer in the input. */
  withdrawn: number;
  /** The runs that wait for a worker, each with its journal's length. */
  queued: Map<string, number>;
  /** Read from disk as they are wanted. */
  jobs: Iterable<Job>;
}

interface Options {
  retry?: boolean;
  redoChanged?: boolean;
  dryRun?: boolean;
}

type Line = Pick<ResultRow, "runId" | "outcome" | "turns" | "costUsd"> & { dry: boolean };

function tally(counts: Counts, { outcome }: Line): void {
  counts[outcome] = (counts[outcome] ?? 0) + 1;
}

export function isTotalLimit({ cause }: { outcome: string; cause?: Cause }): boolean {
  return cause === "shared_budget";
}

/** Whether a rerun leaves the run as it is. Going on from a limit grants a new allowance, so it must be asked for. */
export function stands(ending: Pick<RunResult, "outcome" | "cause">, retry = false): boolean {
  if (ending.outcome === "done") return true;
  return !retry && ["limit", "refused", "incomplete"].includes(ending.outcome) && !isTotalLimit(ending);
}

/** A worker's own --dry-run has left out calls that the batch wants made. */
export function wasLeftDry({ skipped = [] }: Pick<RunResult, "skipped">, dryRun = false): boolean {
  return skipped.length > 0 && !dryRun;
}

/** By `rowKey`. */
async function linesIn(output: Output, dryRun?: boolean): Promise<Map<string, Line>> {
  const lines = new Map<string, Line>();
  for await (const row of output.rows()) {
    const { runId, outcome, turns, costUsd } = row;
    // A line whose id was edited is no other row's result.
    const key = rowKey(row.id);
    if (partsOf(runId).row !== key) continue;
    lines.set(key, { runId, outcome, turns, costUsd, dry: wasLeftDry(row, dryRun) });
  }
  return lines;
}

export async function plan(
  spool: Spool,
  output: Output,
  record: BatchRecord,
  store: BatchStore,
  options: Options & { flags: Flags; maxTotalCost?: number },
): Promise<Plan> {
  const lines = await linesIn(output, options.dryRun);
  const attempts = await latestAttempts(record, store);
  const queued = new Map((await store.queued(record.id)).map(({ id, at }) => [id, at]));

  /** A line holds unless its run should go on, or someone has since resumed it by hand. */
  async function holds(line: Line, attempt: Attempt): Promise<boolean> {
    if (line.runId !== attempt.run || line.dry || queued.has(attempt.run)) return false;
    if (line.outcome === "done" && attempt.state === "done") return true;
    const last = (await store.ends(attempt.run))?.last;
    // With its journal gone, a run could only start over, and repeat what it had done.
    if (!last) return line.turns > 0;
    if (last.type !== "end" || last.ending.outcome !== line.outcome) return false;
    return stands(last.ending, options.retry) && last.totals.turns === line.turns;
  }

  /** Attempts that the workers have, until their row is met in the input. */
  const unwanted = new Map([...attempts].filter(([, { state }]) => state === "queued"));
  const finished = new Uint8Array(spool.count);
  const counts: Counts = {};
  const [updates, changed]: [Attempt[], Spooled[]] = [[], []];
  let [index, changes, strays] = [-1, 0, lines.size];
  for (const task of lines.size + attempts.size > 0 ? spool : []) {
    index++;
    const row = rowKey(task.id);
    const line = lines.get(row);
    if (line) strays--;
    unwanted.delete(row);
    const attempt = attempts.get(row) ?? (line && { run: line.runId, state: line.outcome });
    if (!attempt) continue;
    attempts.set(row, attempt);
    if (attempt.state !== "replaced" && partsOf(attempt.run).work !== task.work) {
      if (++changes <= 5) changed.push(task);
      attempt.state = "replaced";
      updates.push(attempt);
    }
    if (attempt.state === "replaced" || !line || !(await holds(line, attempt))) {
      lines.delete(row);
      continue;
    }
    finished[index] = 1;
    tally(counts, line);
    if (attempt.state !== line.outcome) updates.push({ ...attempt, state: line.outcome });
    attempts.delete(row);
  }
  if (changes > 0 && !options.redoChanged) {
    const named = changed.map(({ line, id }) => `line ${line} (id ${clip(String(id), 80)})`).join(", ");
    throw new ToolhelmError(
      "usage",
      `The task, --output-schema or --dry-run of ${plural(changes, "row")} has changed since it was started: ${named}${changes > 5 ? " and more" : ""}.\nNothing was run. Add --redo-changed to start those rows afresh and replace their results, or give another --out.`,
    );
  }
  for (const attempt of unwanted.values()) updates.push({ ...attempt, state: "withdrawn" });
  await record.put(updates);
  await record.configure(options.flags, options.maxTotalCost);
  await store.setOut(record.id, output.path);
  // Deleting as it goes keeps one line for each id.
  await output.rewrite(record.id, ({ id, runId }) => {
    const row = rowKey(id);
    return lines.get(row)?.runId === runId && lines.delete(row);
  });

  function* jobs(): Generator<Job> {
    let at = 0;
    for (const { work, ...task } of spool) {
      if (finished[at++]) continue;
      const row = rowKey(task.id);
      const earlier = attempts.get(row);
      attempts.delete(row);
      const number = earlier ? partsOf(earlier.run).number + 1 : 1;
      const goesOn = earlier && earlier.state !== "replaced";
      yield { ...task, earlier, runId: goesOn ? earlier.run : attemptId(record.id, row, work, number) };
    }
  }
  return { total: spool.count, counts, strays, withdrawn: unwanted.size, queued, jobs: jobs() };
}

/** With the record gone, nothing may run: nobody knows what was begun, or what was spent. */
export async function countsWithoutRecord(spool: Spool, output: Output, options: Options) {
  const lines = await linesIn(output, options.dryRun);
  let spentUsd = 0;
  const counts: Counts = {};
  for (const { id, work } of spool) {
    const line = lines.get(rowKey(id));
    if (!line || line.dry || !stands(line, options.retry) || partsOf(line.runId).work !== work) {
      throw new ToolhelmError(
        "usage",
        `The record behind ${output.name} is not here, so rows that were begun would repeat their writes, and the dollars would count from 0.\nNothing was run. Use the same --database or TOOLHELM_HOME as before. If it is gone for good, run the rows that are left from a file of their own, with another --out.`,
      );
    }
    tally(counts, line);
    spentUsd += line.costUsd;
  }
  return { counts, spentUsd };
}
