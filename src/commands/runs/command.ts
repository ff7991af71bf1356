// Declares `runs`, `show` and `undo`. Their code loads only when they are used.
import { type Command, InvalidArgumentError, Option } from "commander";
import { DAY_MS } from "../../platform/clock.ts";
import { act, whole } from "../shared/options.ts";

const UNIT_MS = { m: 60_000, h: 3_600_000, d: DAY_MS, w: 7 * DAY_MS };

function age(text: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?) ?(m|h|d|w|minutes?|hours?|days?|weeks?)$/.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError("Give a number and a unit: 90m, 12h, 30d or 8w.");
  return Number(count) * UNIT_MS[unit[0] as keyof typeof UNIT_MS];
}

export function declareRecord(program: Command): void {
  program
    .command("runs")
    .description("list stored runs and batches, newest first, or prune them")
    .argument("[batch]", "list this batch's runs or, with --prune, delete it")
    .option("--limit <n>", "how many to list (default: 20)", whole)
    .option("--all", "list every run")
    .option("--prune", "delete old runs, bar those that are open or waiting for approval")
    .option("--older-than <age>", "with --prune: only runs idle for this long, as in 30d", age)
    .option("--keep <n>", "with --prune: keep this many of the newest", whole)
    .option("--dry-run", "with --prune: delete nothing, and say what would go")
    .action(act(async ([batch], options) => (await import("./runs.ts")).runs(batch, options)));
  program
    .command("show")
    .description("show what a run did, and what it cost")
    .argument("[id]", 'a run\'s id, or "last"')
    .option("--full", "cut nothing short, and include stored results")
    .option("--call <id>", "print one call's whole result")
    .addOption(
      new Option("--script", "print its work as a script for run --script").conflicts([
        "call",
        "html",
        "out",
      ]),
    )
    .option("--html", "write a self-contained web page")
    .option("--out <file>", "where the page goes (default: ./toolhelm-ID.html)")
    .action(act(async ([id = "last"], options) => (await import("./show.ts")).show(id, options)));
  program
    .command("undo")
    .description("put back what a run changed through the built-in files and memory servers")
    .argument("[id]", "a run's or a batch's id, or \"last\"")
    .option("--dry-run", "change nothing, and say what would be put back")
    .action(act(async ([id = "last"], options) => (await import("../undo/undo.ts")).undo(id, options)));
}
