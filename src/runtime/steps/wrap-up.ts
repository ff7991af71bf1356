// Tells the model when a limit is near, so that a run that is stopped says what is done and what is left.
import type { Ending } from "../../core/facts.ts";
import { outOfMoney, outOfTurns } from "../../core/guards.ts";
import { plural } from "../../core/text.ts";
import { jsonBytes } from "../../model/size.ts";
import { worstCase } from "../../model/worst-case.ts";
import type { Run } from "./run.ts";

/** Room for an account of the work, and for the thinking before it. */
const ACCOUNT_TOKENS = 2000;
const ACCOUNT_SECONDS = 30;
const ACCOUNT = "answer now, and say what is done and what is left";

type Warning = { words: string; nearing: Extract<Ending, { outcome: "limit" }> };

/** Comes with a round's results. */
export async function warnOfLimits(run: Run): Promise<void> {
  const { state, outputSchema, undone } = run.history;
  // An answer that must fit a schema has no room for an account, and a new message renews the limits.
  if (outputSchema || state.queued || run.halted) return;
  const warning = lastTurn(run) ?? (undone.nearing ? undefined : (littleMoney(run) ?? littleTime(run)));
  if (warning)
    await run.record({ type: "note", text: `Wrap up: ${warning.words}`, nearing: warning.nearing });
}

function lastTurn({ history }: Run): Warning | undefined {
  const { used, limits } = history.state;
  if (used.turns !== limits.maxTurns - 1) return undefined;
  return { words: `this is your last turn. Call no tool, but ${ACCOUNT}.`, nearing: outOfTurns(limits) };
}

/** When another round like the last might leave too little for the request after it. */
function littleMoney({ history, endpoint }: Run): Warning | undefined {
  const { state, conversation, lastReply } = history;
  const results = conversation.calls.map(({ id }) => conversation.records.get(id)?.result?.content ?? []);
  const added = results
    .flat()
    .reduce((sum, block) => sum + (block.type === "text" ? jsonBytes(block) : 0), 0);
  const next = worstCase(endpoint, (conversation.measured?.tokens ?? 0) + 2 * added, []);
  const neededUsd = next.fixedUsd + ACCOUNT_TOKENS * next.usdPerOutputToken + 2 * (lastReply?.costUsd ?? 0);
  const { maxCostUsd } = state.limits;
  // Under a tiny limit all is near, and a run that has hardly begun should not give up.
  if (maxCostUsd - state.used.costUsd > Math.min(neededUsd, next.fixedUsd + maxCostUsd / 4)) return undefined;
  return {
    words: `the dollars are nearly gone. Unless one more step ends the task, ${ACCOUNT}.`,
    nearing: outOfMoney(maxCostUsd),
  };
}

function littleTime({ history }: Run): Warning | undefined {
  const { used, limits } = history.state;
  const { maxSeconds } = limits;
  const needed = Math.min(maxSeconds / 3, Math.max(maxSeconds / 10, ACCOUNT_SECONDS));
  if (maxSeconds - used.activeMs / 1000 > needed) return undefined;
  return {
    words: `the time is nearly up. Unless one more step ends the task, ${ACCOUNT}.`,
    nearing: {
      outcome: "limit",
      limit: "time",
      reason: `Stopped near the time limit of ${plural(maxSeconds, "second")}.`,
    },
  };
}
