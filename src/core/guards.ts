// The limits that make every run end.
import type { Ending, Limits } from "./facts.ts";
import { repeats } from "./progress.ts";
import type { State } from "./state.ts";
import { plural } from "./text.ts";

export function reachedLimit({ limits, used, rounds }: State): Ending | undefined {
  if (used.activeMs >= limits.maxSeconds * 1000) return outOfTime(limits);
  if (used.costUsd >= limits.maxCostUsd) return outOfMoney(limits.maxCostUsd);
  if (isFull({ limits, used })) {
    const reason = `Its calls and their results have reached the disk limit of ${limits.maxDiskMb} MB, which is limits.maxDiskMb.`;
    return { outcome: "limit", limit: "disk", reason };
  }
  if (repeats(rounds) >= 2 * limits.maxRepeats) {
    const reason = `No progress: the same calls gave the same results ${repeats(rounds)} times, which is twice limits.maxRepeats.`;
    return { outcome: "limit", limit: "repeats", reason };
  }
  return used.turns >= limits.maxTurns ? outOfTurns(limits) : undefined;
}

export function outOfTurns({ maxTurns }: Limits): Extract<Ending, { outcome: "limit" }> {
  return { outcome: "limit", limit: "turns", reason: `Reached the limit of ${plural(maxTurns, "turn")}.` };
}

/** A request can cost more than was set aside for it, and a run that has passed its limit is no success. */
export function overspent({ limits, used }: State): Ending | undefined {
  if (used.costUsd <= limits.maxCostUsd) return undefined;
  const reason = `The answer is whole, but the run has passed its cost limit of $${limits.maxCostUsd}.`;
  return { outcome: "limit", limit: "cost", reason };
}

/** From then on no call starts. Those in flight finish, and their results are kept whole. */
export function isFull({ limits, used }: Pick<State, "limits" | "used">): boolean {
  return used.bytes >= (limits.maxDiskMb ?? Infinity) * 1e6;
}

export function outOfTime({ maxSeconds }: Limits): Ending {
  return {
    outcome: "limit",
    limit: "time",
    reason: `Reached the time limit of ${plural(maxSeconds, "second")}.`,
  };
}

export function outOfMoney(limitUsd: number, what = "cost limit"): Extract<Ending, { outcome: "limit" }> {
  return {
    outcome: "limit",
    limit: "cost",
    reason: `Another request could pass the ${what} of $${limitUsd}.`,
  };
}

export function outOfTotal(totalUsd: number): Extract<Ending, { outcome: "limit" }> {
  return { ...outOfMoney(totalUsd, "total cost limit"), cause: "shared_budget" };
}

export function repeatWarning(count: number, { maxRepeats }: Limits): string | undefined {
  if (count < maxRepeats) return undefined;
  return `No progress: you have repeated the same calls with the same results ${count} times, and the run stops at ${2 * maxRepeats}. Try a different approach, or finish and say what is in the way.`;
}
