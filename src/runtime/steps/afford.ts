// Fits a request to the dollars that are left, so that not even its worst case passes a limit.
import type { Ending } from "../../core/facts.ts";
import { outOfMoney, outOfTotal } from "../../core/guards.ts";
import { plural } from "../../core/text.ts";
import type { ModelRequest } from "../../model/model.ts";
import { allowedUses, cappedAt, capsOf, type WebCaps, webToolsOf } from "../../model/web.ts";
import { worstCase } from "../../model/worst-case.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { Run } from "./run.ts";

/** Fewer than this could not hold even a small call. */
const USEFUL_TOKENS = 200;
/** Web uses give way until a reply has this much room. */
const AMPLE_TOKENS = 4000;
const SHORTEST_PAGE_TOKENS = 10_000;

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

/** Uses give way first, and then the length of a page. Undefined if neither can. */
function lowered({ uses, pageTokens }: WebCaps): WebCaps | undefined {
  if (uses > 1) return { uses: Math.min(uses - 1, Math.ceil(uses * 0.9)), pageTokens };
  if (pageTokens <= SHORTEST_PAGE_TOKENS) return undefined;
  return { uses, pageTokens: Math.max(SHORTEST_PAGE_TOKENS, Math.floor(pageTokens * 0.8)) };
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
  const webTools = webToolsOf(request.tools);
  const asked = capsOf(webTools);

  /** The most use of the web, and then the longest reply, that `usd` pays for. */
  const planFor = (usd: number, promptTokens: number) => {
    for (let caps = asked; ; ) {
      const uses = allowedUses(webToolsOf(webTools.map((tool) => cappedAt(caps, tool))));
      const { fixedUsd, usdPerOutputToken } = worstCase(request.endpoint, promptTokens, uses);
      const paid = usdPerOutputToken > 0 ? Math.floor((usd - fixedUsd) / usdPerOutputToken) : Infinity;
      const maxTokens = fixedUsd > usd ? 0 : Math.min(request.maxTokens, paid);
      const next = maxTokens < Math.min(AMPLE_TOKENS, request.maxTokens) && lowered(caps);
      if (!next) return { caps, maxTokens, fixedUsd, usdPerOutputToken };
      caps = next;
    }
  };

  const leftUsd = limits.maxCostUsd - used.costUsd;
  let limit = outOfMoney(limits.maxCostUsd);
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
  const { caps, maxTokens, fixedUsd, usdPerOutputToken } = plan;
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
  let { tools } = request;
  if (caps !== asked) {
    tools = tools.map((tool) => cappedAt(caps, tool));
    const pages = caps.pageTokens < asked.pageTokens ? `, and ${caps.pageTokens} tokens of a page,` : "";
    run.notice(
      `The cost limit leaves room for ${plural(caps.uses, "use")} of each web tool${pages} in this request.`,
    );
  }
  return {
    request: { ...request, tools, maxTokens },
    heldUsd,
    promptUsd: fixedUsd,
    usdPerOutputToken,
    mostUsd,
    limit: {
      ...binding,
      reason: `By an estimate of its size, a fetched page or PDF costs more than is left of the ${named}. The request was cut off.`,
    },
    short: maxTokens < request.maxTokens ? limit : undefined,
  };
}
