// Takes back the steps of some runs, newest first, wherever things are still as those steps left them.
import { existsSync, mkdirSync } from "node:fs";
import { dirname, sep } from "node:path";
import { messageOf } from "../core/errors.ts";
import { bytesOf, dropHeld, keepRemoved, removedFolder } from "./bytes.ts";
import type { Logged, UndoLog } from "./log.ts";
import { restore } from "./restore.ts";
import { scratchOf, withPaths } from "./scratch.ts";
import type { Move, Replacement } from "./steps.ts";
import { View } from "./view.ts";

export type Undone =
  { action: "restore" | "remove"; path: string } | { action: "move"; path: string; to: string };

export interface Left {
  path: string;
  why: string;
  /** A file that holds what it was before. */
  oldBytes?: string;
}

export interface Report {
  undone: Undone[];
  left: Left[];
  /** Files that the run made, and that were no longer there to remove. */
  gone: string[];
  /** The folders that now hold what the runs wrote. */
  kept: string[];
}

type Change = (Replacement | Move) & { id: string };
/** "as before" is a step that was never taken, or that someone has taken back. */
type Verdict = "take back" | "as before" | { why: string };

/** `logs` may be any runs that worked on the same files: a batch's rows, or a run and those that it started. */
export async function undo(logs: UndoLog[], dryRun: boolean, signal: AbortSignal): Promise<Report> {
  const tally = new Tally();
  const rehearsal = new View();
  for (const { log, step } of newestFirst(logs)) {
    signal.throwIfAborted();
    if (step.type === "visit") {
      if (!dryRun && Object.values(scratchOf(step.path)).some(existsSync))
        await withPaths([step.path], async () => {});
      continue;
    }
    const verdict = tally.isHeldUp(step)
      ? { why: "its old name is that of a file that is left alone" }
      : await (dryRun ? rehearse(rehearsal, log, step) : perform(log, step, tally.isRestored(step))).catch(
          (error) => ({
            why: `it could not be put back: ${messageOf(error)}`,
          }),
        );
    if (typeof verdict === "object") tally.leave(step, verdict.why, log);
    else if (!dryRun) log.cancel([step.id]);
    if (verdict === "take back") tally.add(step, log);
    if (verdict === "as before") tally.pass(step);
  }
  for (const log of dryRun ? [] : logs) {
    const needed = new Set(log.steps().map((step) => step.type === "replace" && step.kept?.held));
    dropHeld(log, (name) => !needed.has(name));
  }
  return tally.report();
}

function newestFirst(logs: UndoLog[]): { log: UndoLog; step: Logged }[] {
  const all = logs.flatMap((log) => {
    let latest = { at: 0, tick: 0 };
    return log.steps().map((step) => {
      // Within a run the log has the order, whatever the clock did.
      if ((step.at - latest.at || step.tick - latest.tick) > 0) latest = step;
      return { log, step, at: latest.at, tick: latest.tick };
    });
  });
  return all.sort((a, b) => a.at - b.at || a.tick - b.tick).reverse();
}

const pathsOf = (step: Change) => (step.type === "move" ? [step.path, step.from] : [step.path]);

const isWritten = (step: Change) => step.type === "replace" && step.after?.kind === "file" && !step.copyOf;

async function judge(view: View, log: UndoLog, step: Change): Promise<Verdict> {
  const { path } = step;
  if (pathsOf(step).some((one) => view.isBlocked(one)))
    return { why: "one of its folders has been replaced since" };
  const gone = await view.has(path, undefined);
  const changed = { why: gone ? "it has been moved or deleted since" : "it has changed since" };
  if (step.type === "move") {
    const { from, moved, respelled } = step;
    const free = respelled || (await view.has(from, undefined));
    if (!free && (await view.has(from, moved)) && (gone || moved.kind !== "folder")) return "as before";
    if (!(await view.has(path, moved))) return changed;
    return free ? "take back" : { why: `something else is now at ${from}` };
  }
  const { before, after } = step;
  if (!(await view.has(path, after))) return (await view.has(path, before)) ? "as before" : changed;
  if (after?.kind === "folder" && view.namesIn(path).length > 0) return { why: "it holds other files" };
  if (after?.kind === "file" && step.copyOf && !(await view.areTwins(path, step.copyOf)))
    return { why: `it may be the only copy, since ${step.copyOf} is gone or has other bytes` };
  if (before?.kind === "file" && !step.splice && !bytesOf(log, step.kept))
    return { why: "its old bytes are no longer kept" };
  return "take back";
}

async function rehearse(view: View, log: UndoLog, step: Change): Promise<Verdict> {
  const verdict = await judge(view, log, step);
  if (verdict !== "take back") return verdict;
  if (step.type === "move") view.move(step.path, step.from);
  else view.put(step.path, step.before, bytesOf(log, step.kept));
  return verdict;
}

/** A file that undo itself `isRestored` needs no keeping: it is a version from the middle of the run. */
async function perform(log: UndoLog, step: Change, isRestored: boolean): Promise<Verdict> {
  const folders = pathsOf(step).map(dirname);
  // A lock needs its folder, which is made again only if something is to go in it.
  if (!folders.every(existsSync) || pathsOf(step).some((path) => new View().isBlocked(path))) {
    const verdict = await judge(new View(), log, step);
    if (verdict !== "take back") return verdict;
    for (const folder of folders) mkdirSync(folder, { recursive: true });
  }
  return withPaths(pathsOf(step), async () => {
    const verdict = await judge(new View(), log, step);
    if (verdict !== "take back") return verdict;
    if (isWritten(step) && !isRestored) await keepRemoved(log, step.id, step.path);
    await restore(log, step);
    return verdict;
  });
}

/** Sums the steps up for a person: one line for a file, however often it was changed. */
class Tally {
  readonly #undone = new Set<Undone>();
  /** Each path's line since it was last moved, and whether anything was there before that line. */
  readonly #lines = new Map<string, { line: Undone; existed: boolean }>();
  readonly #left = new Map<string, Left>();
  readonly #gone = new Set<string>();
  readonly #kept = new Set<string>();

  isRestored({ path }: Change): boolean {
    return this.#lines.get(path)?.line.action === "restore";
  }

  /** For a step that there was no need to take back. */
  pass(step: Change): void {
    if (step.type === "replace" && !step.before && step.after?.kind === "file") this.#gone.add(step.path);
  }

  /** Earlier steps on a file that is left alone must leave it alone too. */
  isHeldUp(step: Change): boolean {
    return pathsOf(step).some((path) => this.#left.has(path));
  }

  leave(step: Change, why: string, log: UndoLog): void {
    const left = this.#left.get(step.path) ?? { path: step.path, why };
    const oldBytes = step.type === "replace" ? bytesOf(log, step.kept) : undefined;
    this.#left.set(step.path, { ...left, ...(oldBytes && { oldBytes }) });
  }

  add(step: Change, log: UndoLog): void {
    const { path } = step;
    if (isWritten(step) && !this.isRestored(step)) this.#kept.add(removedFolder(log));
    if (step.type === "move") {
      this.#undone.add({ action: "move", path, to: step.from });
      for (const end of pathsOf(step)) this.#lines.delete(end);
      if (step.moved.kind === "folder") this.#follow(path, step.from);
      return;
    }
    const earlier = this.#lines.get(path);
    if (earlier) this.#undone.delete(earlier.line);
    const existed = earlier?.existed ?? step.after !== undefined;
    const line = { action: step.before ? "restore" : "remove", path } as const;
    this.#lines.set(path, { line, existed });
    if (existed || step.before) this.#undone.add(line);
  }

  report(): Report {
    return {
      undone: [...this.#undone],
      left: [...this.#left.values()],
      gone: [...this.#gone],
      kept: [...this.#kept],
    };
  }

  /** Files that are left alone go back with their folder. */
  #follow(folder: string, to: string): void {
    for (const [path, left] of [...this.#left]) {
      if (!path.startsWith(folder + sep)) continue;
      const now = to + path.slice(folder.length);
      this.#left.delete(path);
      this.#left.set(now, { ...left, path: now });
    }
  }
}
