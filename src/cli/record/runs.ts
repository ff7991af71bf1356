// The `runs` command. A run that ended is listed from its first and last lines alone.
import { setImmediate as breathe } from "node:timers/promises";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { advance, START } from "../../core/state.ts";
import { clip, plural } from "../../core/text.ts";
import type { Store } from "../../journal/store.ts";
import type { CommonOptions } from "../options.ts";
import { withStore } from "../store.ts";
import { dollars, print, printJson, say, table } from "../terminal.ts";
import { type Standing, standingOf } from "./story.ts";
import { localTime } from "./words.ts";

const LISTED = 20;

interface RunsOptions extends CommonOptions {
  limit?: number;
  all?: boolean;
  prune?: boolean;
  olderThan?: number;
  keep?: number;
  dryRun?: boolean;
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

export function runs(options: RunsOptions): Promise<number> {
  const chosen = options.olderThan !== undefined || options.keep !== undefined;
  if (options.prune ? !chosen : chosen || options.dryRun) {
    throw new ToolhelmError(
      "usage",
      "To delete runs, give --prune with --older-than, --keep or both, as in: toolhelm runs --prune --older-than 30d",
    );
  }
  return withStore(options, async (store) => {
    await (options.prune ? prune(store, options) : list(store, options));
    return 0;
  });
}

async function list(store: Store, { all, limit = LISTED, json }: RunsOptions): Promise<void> {
  const ids = await store.ids();
  const rows: Row[] = [];
  for (const runId of all ? ids : ids.slice(0, limit)) {
    const damaged = (error: unknown): Row => ({ runId, outcome: "damaged", reason: messageOf(error) });
    rows.push(await rowOf(store, runId).catch(damaged));
  }
  if (json) return printJson({ runs: rows, total: ids.length });
  if (rows.length === 0) return say('There are no runs yet. Start one with `toolhelm run "task"`.');
  const room = process.stdout.isTTY ? Math.max(20, process.stdout.columns - 68) : 200;
  const cells = rows.map((row) => [
    row.runId,
    row.startedAt ? localTime(row.startedAt) : "",
    row.outcome,
    row.costUsd === undefined ? "" : dollars(row.costUsd),
    clip(row.task ?? (row.reason ? "(`toolhelm show` says where)" : ""), room),
  ]);
  print(table([["RUN", "STARTED", "OUTCOME", "COST", "TASK"], ...cells]));
  if (rows.length < ids.length)
    say(`The newest ${rows.length} of ${ids.length}. --limit or --all lists more.`, "dim");
}

async function rowOf(store: Store, runId: string): Promise<Row> {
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

async function prune(store: Store, options: RunsOptions): Promise<void> {
  const { olderThan = 0, keep = 0, dryRun = false } = options;
  const before = Date.now() - olderThan;
  const removed: string[] = [];
  const spared: { runId: string; why: string }[] = [];
  for (const runId of (await store.ids()).slice(keep)) {
    // Lets Ctrl-C be heard.
    await breathe();
    options.signal.throwIfAborted();
    try {
      const last = (await store.ends(runId))?.last;
      if (last && last.at > before) continue;
      if (await store.isOpen(runId)) spared.push({ runId, why: "It is open." });
      else if (last?.type === "end" && last.ending.outcome === "paused")
        spared.push({ runId, why: "It is waiting for approval." });
      else {
        if (!dryRun) await store.remove(runId);
        removed.push(runId);
      }
    } catch (error) {
      spared.push({ runId, why: messageOf(error) });
    }
  }
  if (options.json) return printJson({ removed, spared, dryRun });
  if (dryRun && removed.length > 0) print(removed.join("\n"));
  for (const { runId, why } of spared) say(`Kept ${runId}. ${why}`, "yellow");
  print(`${dryRun ? "Would delete" : "Deleted"} ${plural(removed.length, "run")}.`);
}
