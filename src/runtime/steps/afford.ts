// Fits a request to the dollars that are left, so that not even its worst case passes a limit.
import type { Ending } from "../../core/facts.ts";
import { outOfMoney, outOfTotal } from "../../core/guards.ts";
import type { ModelRequest } from "../../model/model.ts";
import { allowedUses } from "../../model/web.ts";
import { worstCase } from "../../model/worst-case.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { Run } from "./run.ts";
import { webChoices, withWebTools } from "./web-caps.ts";

/** Fewer than this could not hold even a small call. */
const USEFUL_TOKENS = 200;
/** Web uses give way until a reply has this much room. */
const AMPLE_TOKENS = 4000;

export interface Grant {
  request: ModelRequest;
  /** What is set aside of a shared budget. */
  heldUsd: number;
  promptUsd: number;
  usdPerOutputToken: number;
  /** What the request may cost, and the ending if it would cost more. */
  mostUsd: number;
  limit: Ending;
  /** Set when a dollar limit lowered max_tokens. */
  short?: Ending;
}

/** Undefined if the signal aborts first. */
export async function afford(
  run: Run,
  request: ModelRequest,
  signal: AbortSignal,
): Promise<Grant | Ending | undefined> {
  const { limits, used } = run.history.state;
  const { budget } = run.hooks;
  const { size } = request;
  const useful = Math.min(USEFUL_TOKENS, request.maxTokens);
  const { choices, share } = webChoices(run, request);
  const { searchTokens, uncached } = run.history.seen;
  const endpoint = uncached ? { ...request.endpoint, cache: undefined } : request.endpoint;

  /** The most use of the web, and then the longest reply, that `usd` pays for. */
  const planFor = (usd: number, promptTokens: number) => {
    const bareUsd = worstCase(endpoint, promptTokens, []).fixedUsd;
    for (let i = 0; ; i++) {
      const web = choices[i] ?? [];
      const { fixedUsd, usdPerOutputToken } = worstCase(
        endpoint,
        promptTokens,
        allowedUses(web, searchTokens),
      );
      const paid = usdPerOutputToken > 0 ? Math.floor((usd - fixedUsd) / usdPerOutputToken) : Infinity;
      const maxTokens = fixedUsd > usd ? 0 : Math.min(request.maxTokens, paid);
      const fits =
        maxTokens >= Math.min(AMPLE_TOKENS, request.maxTokens) && fixedUsd - bareUsd <= usd * share;
      if (fits || i === choices.length - 1) return { web, maxTokens, fixedUsd, usdPerOutputToken };
    }
  };

  const leftUsd = limits.maxCostUsd - used.costUsd;
  let limit = outOfMoney(limits.maxCostUsd);
  let promptTokens = size.atMost;
  const [worst, best] = [planFor(leftUsd, promptTokens), planFor(leftUsd, size.atLeast)];
  if (best.maxTokens >= useful && (worst.maxTokens < useful || worst.web !== best.web)) {
    // The bound is loose, so get the real count before giving anything up. The API calls its count an estimate.
    const counted = await run.parts.model.countTokens?.(request, signal);
    // A count may leave out what web results hold, which the last reply was billed for.
    const { lastReply } = run.history;
    const goesOn = lastReply?.keep && request.messages.some(({ role }) => role === "assistant");
    const billed = (goesOn && lastReply.usage.web?.lastPrompt) || 0;
    if (typeof counted === "number" && counted > 0)
      promptTokens = Math.min(promptTokens, Math.ceil(Math.max(counted, billed) * 1.02) + 20);
  }
  let plan = planFor(leftUsd, promptTokens);
  let heldUsd = 0;
  if (budget) {
    const wantUsd = plan.fixedUsd + (plan.maxTokens + 1) * plan.usdPerOutputToken;
    const holding = budget.hold(wantUsd);
    // Waiting for other runs' requests is no part of this run's time.
    const held = await run.clock.waiting(() => unlessAborted(holding, signal));
    if (held === undefined) return void holding.then((usd) => budget.settle(usd, 0)).catch(() => {});
    heldUsd = held;
    if (held < Math.min(wantUsd, leftUsd))
      [plan, limit] = [planFor(held, promptTokens), outOfTotal(budget.totalUsd)];
  }
  const { web, maxTokens, fixedUsd, usdPerOutputToken } = plan;
  if (maxTokens < useful) {
    budget?.settle(heldUsd, 0);
    return limit;
  }

  // Of a shared budget, only a hold that was cut short is known to be all that is left.
  const mostUsd = Math.min(leftUsd, limit.cause ? heldUsd : (budget?.totalUsd ?? Infinity));
  const [binding, named] =
    budget && mostUsd < leftUsd
      ? [outOfTotal(budget.totalUsd), `total cost limit of $${budget.totalUsd}`]
      : [outOfMoney(limits.maxCostUsd), `cost limit of $${limits.maxCostUsd}`];
  const fitted = await withWebTools(run, request, web).catch((error) => {
    budget?.settle(heldUsd, 0);
    throw error;
  });
  return {
    request: { ...fitted, maxTokens },
    heldUsd,
    promptUsd: fixedUsd,
    usdPerOutputToken,
    mostUsd,
    limit: {
      ...binding,
      reason: `By an estimate of its size, a search, page or PDF costs more than is left of the ${named}. The request was cut off.`,
    },
    short: maxTokens < request.maxTokens ? limit : undefined,
  };
}
