// Sends one request until it succeeds, never letting an attempt cost more than is left.
import { setTimeout as sleep } from "node:timers/promises";
import type { Ending, Usage } from "../core/facts.ts";
import { outOfMoney, outOfTotal } from "../core/guards.ts";
import type { Failure, Listeners, ModelRequest, Reply } from "../model/model.ts";
import { costOf, TOP_TOKENS_PER_SECOND, worstCase } from "../model/prices.ts";
import type { PromptSize } from "../model/size.ts";
import { unlessAborted } from "../platform/abort.ts";
import type { Run } from "./run.ts";

export interface Received {
  reply: Reply;
  usage: Usage;
  costUsd: number;
  /** Set when a dollar limit lowered max_tokens. */
  short?: Ending;
}

/** A failure is one that a different request might get past. */
export type Sent = Received | { failure: Failure } | { ending: Ending };

/** Fewer than this could not hold even a small call. */
const USEFUL_TOKENS = 200;
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 8000;
/** A 429 that names its wait is the API pacing us and no fault, so it counts for less. */
const PACED_ATTEMPT = 0.2;

export async function send(
  run: Run,
  request: ModelRequest,
  size: PromptSize,
  listeners: Listeners & { onRetry?: () => void },
): Promise<Sent> {
  const { model, config, throttle } = run.parts;
  const { signal } = listeners;
  const cancelled = (): Sent =>
    run.halted ? { ending: run.halted } : { failure: { kind: "aborted", message: "Cancelled." } };
  const wait = (ms: number) => sleep(ms, undefined, { signal }).catch(() => {});

  for (let attempts = 0; ; ) {
    while (throttle.notBefore > Date.now() && !signal.aborted) {
      await wait(throttle.notBefore - Date.now() + Math.random() * FIRST_WAIT_MS);
    }
    const grant = signal.aborted ? undefined : await afford(run, request, size, signal);
    if (!grant) return cancelled();
    if ("outcome" in grant) return { ending: grant };

    const { promptUsd, usdPerOutputToken: rate } = grant;
    await run.record({
      type: "request",
      promptUsd,
      outputUsd: grant.maxTokens * rate,
      usdPerSecond: TOP_TOKENS_PER_SECOND * rate,
    });
    const { usage, ...attempt } = await model.send({ ...request, maxTokens: grant.maxTokens }, listeners);
    const costUsd = costOf(usage, run.tariff);
    run.hooks.budget?.settle(grant.heldUsd, costUsd);
    if ("reply" in attempt) return { reply: attempt.reply, usage, costUsd, short: grant.short };

    const { failure } = attempt;
    await run.record({ type: "spent", on: failure.message, usage, costUsd });
    if (failure.kind === "aborted") return cancelled();
    if (failure.kind === "too_long" || failure.kind === "rejected") return { failure };
    if (failure.kind === "credentials")
      return { ending: { outcome: "unauthorized", reason: failure.message } };

    const backoffMs = Math.min(FIRST_WAIT_MS * 2 ** attempts, LONGEST_WAIT_MS) * (1 - Math.random() / 4);
    const waitMs = Math.round(failure.retryAfterMs ?? backoffMs);
    attempts += failure.kind === "rate_limit" && failure.retryAfterMs ? PACED_ATTEMPT : 1;
    if (failure.kind === "fatal" || attempts >= config.retry.attempts) {
      return { ending: { outcome: "failed", reason: failure.message } };
    }
    if (failure.kind === "rate_limit") throttle.notBefore = Math.max(throttle.notBefore, Date.now() + waitMs);
    listeners.onRetry?.();
    run.emit({ type: "retry", reason: failure.message, waitMs });
    await wait(Math.min(waitMs, run.clock.leftMs + 1000));
  }
}

/** The longest reply that the dollar limits leave room for, after the prompt's worst case. */
async function afford(run: Run, request: ModelRequest, size: PromptSize, signal: AbortSignal) {
  const { limits, used } = run.history.state;
  const { budget } = run.hooks;
  const searches = request.tools.reduce(
    (sum, tool) =>
      sum + (tool.type?.startsWith("web_search") && "max_uses" in tool ? (tool.max_uses ?? 0) : 0),
    0,
  );
  const tokensFor = (usd: number, promptTokens: number) => {
    const { fixedUsd, usdPerOutputToken } = worstCase(run.tariff, promptTokens, searches);
    if (fixedUsd > usd) return 0;
    return usdPerOutputToken > 0
      ? Math.min(request.maxTokens, Math.floor((usd - fixedUsd) / usdPerOutputToken))
      : request.maxTokens;
  };
  const useful = Math.min(USEFUL_TOKENS, request.maxTokens);

  let leftUsd = limits.maxCostUsd - used.costUsd;
  let limit = outOfMoney(limits.maxCostUsd);
  let promptTokens = size.atMost;
  if (tokensFor(leftUsd, promptTokens) < useful && tokensFor(leftUsd, size.atLeast) >= useful) {
    // The bound is loose, so get the real count before giving up. The API calls its count an estimate.
    const counted = await run.parts.model.countTokens?.(request, signal);
    if (counted) promptTokens = Math.min(promptTokens, Math.ceil(counted * 1.02) + 20);
  }
  const { fixedUsd, usdPerOutputToken } = worstCase(run.tariff, promptTokens, searches);
  let heldUsd = 0;
  if (budget) {
    const wantUsd = fixedUsd + (tokensFor(leftUsd, promptTokens) + 1) * usdPerOutputToken;
    const holding = budget.hold(wantUsd);
    // Waiting for other runs' requests is no part of this run's time.
    const held = await run.clock.waiting(() => unlessAborted(holding, signal));
    if (held === undefined) return void holding.then((usd) => budget.settle(usd, 0)).catch(() => {});
    heldUsd = held;
    if (held < Math.min(wantUsd, leftUsd)) [leftUsd, limit] = [held, outOfTotal(budget.totalUsd)];
  }
  const maxTokens = tokensFor(leftUsd, promptTokens);
  if (maxTokens >= useful)
    return {
      maxTokens,
      heldUsd,
      promptUsd: fixedUsd,
      usdPerOutputToken,
      short: maxTokens < request.maxTokens ? limit : undefined,
    };
  budget?.settle(heldUsd, 0);
  return limit;
}
