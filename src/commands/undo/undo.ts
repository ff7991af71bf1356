// The `undo` command: puts back what a run changed through the built-in servers.
import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import type { JsonObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { inUse, type Store } from "../../store/store.ts";
import { oneLine, print, printJson } from "../../terminal/print.ts";
import { briefArgs } from "../../terminal/report.ts";
import { isLockedAsOpen } from "../../undo/open-lock.ts";
import { type Left, undo as takeBack, type Undone } from "../../undo/undo.ts";
import type { CommonOptions } from "../shared/options.ts";
import { withStore } from "../shared/store.ts";
import { type Target, targetOf } from "./target.ts";

const INCOMPLETE = 6;

interface Call {
  runId: string;
  id: string;
  tool: string;
  args: JsonObject;
}

export function undo(wanted: string, options: CommonOptions & { dryRun?: boolean }): Promise<number> {
  const { dryRun = false, json, signal } = options;
  return withStore(options, async (store) => {
    const target = await targetOf(store, wanted, options);
    for (const { header, log } of target.runs)
      if (await (header ? store.isOpen(header.id) : isLockedAsOpen(log)))
        throw inUse((header ?? log.author())?.id ?? log.key);
    const logs = target.runs.map(({ log }) => log);
    const { irreversible, unrecorded } = await callsBeyondReach(store, target);
    const words = wordsFor(target.dir);

    const plan = dryRun || !json ? await takeBack(logs, true, signal) : undefined;
    if (plan && !json) {
      section(`${dryRun ? "Would undo" : "Undoing"} ${target.name}:`, plan.undone.map(words.undone));
    }
    const { undone, left, gone, kept } = dryRun && plan ? plan : await takeBack(logs, false, signal);
    const exitCode = left.length + unrecorded.length > 0 ? INCOMPLETE : 0;
    if (json) {
      printJson({ id: target.name, dryRun, undone, left, gone, kept, irreversible, unrecorded, exitCode });
      return exitCode;
    }
    section("Left alone:", left.map(words.left));
    section("Not removed, as they have been moved or deleted since:", gone.map(words.shown));
    if (!dryRun) section("What the run wrote is kept, until the run is pruned, in:", kept);
    section(
      "Not on record here, as they were made on another machine or have expired:",
      unrecorded.map(words.call),
    );
    section("Calls that cannot be taken back:", irreversible.map(words.call));
    const count = plural(undone.length, "change");
    if (undone.length > 0) print(dryRun ? `Dry run: ${count} would be undone.` : `Undid ${count}.`);
    else
      print(
        exitCode === 0 && gone.length === 0
          ? `${target.name} has nothing to put back.`
          : "Nothing was put back.",
      );
    return exitCode;
  });
}

/** The calls that may have changed something, and for which there are no steps to take back. */
async function callsBeyondReach(store: Store, { runs }: Target) {
  const [irreversible, unrecorded]: [Call[], Call[]] = [[], []];
  for (const { header, log } of runs) {
    if (!header) continue;
    const logged = new Set(log.steps().map((step) => step.type === "visit" && step.call));
    const [others, ours] = [new Map<string, Call>(), new Map<string, Call>()];
    for await (const fact of store.read(header.id)) {
      if (fact.type === "intent" && fact.by !== "the host" && fact.undo !== "needless") {
        const { id, tool, args } = fact;
        (fact.undo ? ours : others).set(id, { runId: header.id, id, tool, args });
      }
      if (fact.type !== "result") continue;
      if (fact.status === "not_started") others.delete(fact.id);
      const call = ours.get(fact.id);
      if (call && fact.status === "ok" && !logged.has(fact.id)) unrecorded.push(call);
    }
    for (const call of others.values()) irreversible.push(call);
  }
  return { irreversible, unrecorded };
}

function section(title: string, lines: string[]): void {
  if (lines.length > 0) print([title, ...lines.map((line) => `  ${oneLine(line)}`)].join("\n"));
}

function wordsFor(dir: string) {
  const base = existsSync(dir) ? realpathSync(dir) : dir;
  // A path is short only where that is how it would be typed here.
  const shown = (path: string) => {
    const short = relative(process.cwd(), path);
    return base !== process.cwd() || short.startsWith("..") || isAbsolute(short) ? path : short;
  };
  return {
    shown,
    undone: (one: Undone) =>
      `${one.action.padEnd(7)} ${shown(one.path)}${one.action === "move" ? ` back to ${shown(one.to)}` : ""}`,
    left: ({ path, why, oldBytes }: Left) =>
      `${shown(path)}: ${why}.${oldBytes ? ` What it held before is in ${oldBytes}` : ""}`,
    call: ({ tool, args, id }: Call) => `${tool} ${briefArgs(args, 200)} (${id})`,
  };
}
