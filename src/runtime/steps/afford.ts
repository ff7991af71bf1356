// Fits a request to the dollars that are left, so that not even its worst case passes a limit.
import type { ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import type { Ending } from "../../core/facts.ts";
import { outOfMoney, outOfTotal } from "../../core/guards.ts";
import { plural } from "../../core/text.ts";
import type { ModelRequest } from "../../model/model.ts";
import { worstCase } from "../../model/prices.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { Run } from "./run.ts";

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
  /** Set when a dollar limit lowered max_tokens. */
  short?: Ending;
}

const usesOf = (tool: ToolUnion) =>
  (tool.type?.startsWith("web_") && "max_uses" in tool && tool.max_uses) || 0;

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
  const caps = request.tools.map(usesOf).filter(Boolean);
  const mostUses = Math.max(0, ...caps);

  /** The most web uses, and then the longest reply, that `usd` pays for. */
  const planFor = (usd: number, promptTokens: number, uses = mostUses) => {
    for (; ; uses = Math.min(uses - 1, Math.ceil(uses * 0.9))) {
      const all = caps.reduce((sum, cap) => sum + Math.min(cap, uses), 0);
      const { fixedUsd, usdPerOutputToken } = worstCase(request.endpoint.price, promptTokens, all);
      const paid = usdPerOutputToken > 0 ? Math.floor((usd - fixedUsd) / usdPerOutputToken) : Infinity;
      const maxTokens = fixedUsd > usd ? 0 : Math.min(request.maxTokens, paid);
      if (uses <= 1 || maxTokens >= Math.min(AMPLE_TOKENS, request.maxTokens))
        return { uses, maxTokens, fixedUsd, usdPerOutputToken };
    }
  };

  const leftUsd = limits.maxCostUsd - used.costUsd;
  let limit: Ending = outOfMoney(limits.maxCostUsd);
  let promptTokens = size.atMost;
  if (
    planFor(leftUsd, promptTokens).maxTokens < useful &&
    planFor(leftUsd, size.atLeast).maxTokens >= useful
  ) {
    // The bound is loose, so get the real count before giving up. The API calls its count an estimate.
    const counted = await run.parts.model.countTokens?.(request, signal);
    if (typeof counted === "number" && counted > 0)
      promptTokens = Math.min(promptTokens, Math.ceil(counted * 1.02) + 20);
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
  const { uses, maxTokens, fixedUsd, usdPerOutputToken } = plan;
  if (maxTokens < useful) {
    budget?.settle(heldUsd, 0);
    return limit;
  }

  let { tools } = request;
  if (uses < mostUses) {
    tools = tools.map((tool) => (usesOf(tool) > uses ? { ...tool, max_uses: uses } : tool));
    run.notice(`The cost limit leaves room for ${plural(uses, "use")} of each web tool in this request.`);
  }
  return {
    request: { ...request, tools, maxTokens },
    heldUsd,
    promptUsd: fixedUsd,
    usdPerOutputToken,
    short: maxTokens < request.maxTokens ? limit : undefined,
  };
}
