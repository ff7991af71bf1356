// The `runs` command. A run that ended is listed from its first and last lines alone.
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { advance, START } from "../../core/state.ts";
import { clip } from "../../core/text.ts";
import type { BatchStore, StoredBatch } from "../../store/batches.ts";
import type { Store } from "../../store/store.ts";
import { dollars, fittedTable, print, printJson, say } from "../../terminal/print.ts";
import { withStore } from "../shared/store.ts";
import { type PruneOptions, prune } from "./prune.ts";
import { type Standing, standingOf } from "./story.ts";
import { localTime } from "./words.ts";

const LISTED = 20;

interface RunsOptions extends PruneOptions {
  limit?: number;
  all?: boolean;
  prune?: boolean;
}

interface Row {
  runId: string;
  outcome: Standing | "damaged";
  /** Why it cannot be read. */
  reason?: string;
  startedAt?: string;
  task?: string;
  turns?: number;
  calls?: number;
  costUsd?: number;
  seconds?: number;
}

export function runs(batch: string | undefined, options: RunsOptions): Promise<number> {
  const chosen = options.olderThan !== undefined || options.keep !== undefined;
  if (options.prune ? chosen === (batch !== undefined) : chosen || options.dryRun) {
    throw new ToolhelmError(
      "usage",
      "To delete runs, give --prune with --older-than, --keep or both, as in: toolhelm runs --prune --older-than 30d\nTo delete one batch: toolhelm runs BATCH --prune",
    );
  }
  return withStore(options, async (store) => {
    const batches = await store.batches();
    if (batch !== undefined && !batches.some((stored) => stored.batch === batch)) {
      throw new ToolhelmError(
        "usage",
        `There is no batch "${batch}". \`toolhelm runs\` lists them, and \`toolhelm show ID\` shows a run.`,
      );
    }
    if (options.prune) await prune(store, batch, options);
    else if (batch) await list(store, batch, [], options);
    else await list(store, undefined, batches, options);
    return 0;
  });
}

async function list(store: BatchStore, of: string | undefined, stored: StoredBatch[], options: RunsOptions) {
  const { all, limit = LISTED, json } = options;
  const some = <T>(items: T[]) => (all ? items : items.slice(0, limit));
  const rows: Row[] = [];
  const queued = new Map((await store.queued(of)).map(({ id, title }) => [id, title]));
  const ids = [...new Set([...queued.keys(), ...(await (of ? store.idsIn(of) : store.ids()))])];
  for (const runId of some(ids)) {
    const row = await rowOf(store, runId);
    rows.push(queued.has(runId) ? { ...row, outcome: "queued", task: row.task ?? queued.get(runId) } : row);
  }
  const batches = [];
  for (const { batch, at } of some(stored)) {
    const own = await store.idsIn(batch);
    const count = new Set([...own, ...(await store.queued(batch)).map(({ id }) => id)]).size;
    const task = own[0] && (await rowOf(store, own[0])).task;
    batches.push({ batch, ranAt: new Date(at).toISOString(), runs: count, task });
  }
  if (json) return printJson({ runs: rows, total: ids.length, batches });
  if (rows.length + batches.length === 0)
    return say('There are no runs yet. Start one with `toolhelm run "task"`.');

  const more = (shown: number, total: number) =>
    shown < total && say(`Listed ${shown} of ${total}. --limit or --all lists more.`, "dim");
  if (rows.length > 0) {
    const cells = rows.map((row) => [
      // A served run's id goes on for long after the start that names it.
      /^\d{8}-\d{6}-\w+/.exec(row.runId)?.[0] ?? row.runId,
      row.startedAt ? localTime(row.startedAt) : "",
      row.outcome,
      row.costUsd === undefined ? "" : dollars(row.costUsd),
      clip(row.task ?? (row.reason ? "(`toolhelm show` says where)" : ""), 200),
    ]);
    print(fittedTable([["RUN", "STARTED", "OUTCOME", "COST", "TASK"], ...cells]));
    more(rows.length, ids.length);
  }
  if (batches.length > 0) {
    const cells = batches.map((one) => [
      one.batch,
      localTime(one.ranAt),
      String(one.runs),
      clip(one.task ?? "", 200),
    ]);
    print(
      `${rows.length > 0 ? "\n" : ""}${fittedTable([["BATCH", "RAN", "RUNS", "ONE OF ITS TASKS"], ...cells])}`,
    );
    more(batches.length, stored.length);
    say("`toolhelm runs BATCH` lists a batch's runs.", "dim");
  }
}

function rowOf(store: Store, runId: string): Promise<Row> {
  return readRow(store, runId).catch((error) => ({ runId, outcome: "damaged", reason: messageOf(error) }));
}

async function readRow(store: Store, runId: string): Promise<Row> {
  const ends = await store.ends(runId);
  const outcome = await standingOf(store, runId, ends?.last);
  if (!ends) return { runId, outcome };
  const { header, last } = ends;
  let state = START;
  if (last.type !== "end") for await (const fact of store.read(runId)) state = advance(state, fact);
  const { turns, calls, costUsd, activeMs } = last.type === "end" ? last.totals : state.totals;
  return {
    runId,
    outcome,
    startedAt: new Date(header.at).toISOString(),
    task: header.title,
    turns,
    calls,
    costUsd: Number(costUsd.toFixed(8)),
    seconds: activeMs / 1000,
  };
}
