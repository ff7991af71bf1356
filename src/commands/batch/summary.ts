// Says how a batch ended and how to go on, and gives the exit code.

import { plural } from "../../core/text.ts";
import type { Spending } from "../../store/batches.ts";
import { exitCodeOf } from "../../terminal/exit.ts";
import { dollars, duration, printJson, say } from "../../terminal/print.ts";
import type { Stop } from "./dispatch.ts";
import type { Counts } from "./plan.ts";

export interface Summary extends Omit<Spending, "totalUsd"> {
  totalUsd?: number;
  batch: string;
  out: string;
  total: number;
  counts: Counts;
  left: number;
  elapsedMs: number;
  stop?: Stop;
}

/** The first that any row has decides the exit code. */
const ADVICE = {
  failed: "failed: run the same command again to retry.",
  interrupted: "interrupted: run the same command again to go on.",
  limit: "reached a limit: add --retry to go on with a new allowance.",
  paused: "paused for approval: run the command again with --allow RULE or --deny RULE.",
  refused: "refused: change the task and add --redo-changed, or add --retry.",
  incomplete: "not finished: add --retry to ask again.",
};

export function summarise(summary: Summary, json = false): number {
  const {
    batch,
    out,
    total,
    counts,
    left,
    stop,
    spentUsd,
    lostUsd,
    elapsedMs,
    totalUsd = Infinity,
  } = summary;
  const unfinished = (Object.keys(ADVICE) as (keyof typeof ADVICE)[]).filter((outcome) => counts[outcome]);
  const outcome = stop?.outcome ?? unfinished[0] ?? (spentUsd > totalUsd ? "limit" : "done");
  const exitCode = exitCodeOf(outcome);

  if (stop?.reason) say(stop.reason, exitCode <= 3 ? "red" : "yellow");
  if (outcome === "limit" && stop && lostUsd > 0) {
    say(
      `Of that limit, ${dollars(lostUsd)} is set aside for requests that were cut off: the most they can have cost.`,
    );
  }
  if (spentUsd > totalUsd)
    say(`The batch has spent ${dollars(spentUsd)}, which is more than its limit of $${totalUsd}.`, "red");
  for (const kind of unfinished) say(`${plural(counts[kind] ?? 0, "row")} ${ADVICE[kind]}`, "yellow");
  if (left > 0) {
    const how = stop?.outcome === "limit" ? "with a higher --max-total-cost" : "again";
    say(`${plural(left, "row")} left: run the same command ${how} to go on.`, "yellow");
  }
  say(
    [`${counts.done ?? 0} of ${total} done`, dollars(spentUsd), duration(elapsedMs), out].join(" · "),
    "dim",
  );
  if (json) {
    const [costUsd, seconds] = [Number(spentUsd.toFixed(8)), Math.round(elapsedMs) / 1000];
    printJson({ outcome, reason: stop?.reason, batch, out, total, counts, left, costUsd, seconds, exitCode });
  }
  return exitCode;
}
