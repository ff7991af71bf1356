// Sends one request until it succeeds, never letting an attempt cost more than is left.
import type { Ending, Usage } from "../../core/facts.ts";
import { mostAfter, promptTokens } from "../../core/state.ts";
import { isMidStep } from "../../core/submitted.ts";
import type { Attempt, Failure, Listeners, ModelRequest, Reply } from "../../model/model.ts";
import { THINKING_ROOM, thinkingDropped } from "../../model/params.ts";
import { costOf, TOP_TOKENS_PER_SECOND } from "../../model/prices.ts";
import { allowedUses, type Unmeasured, webToolsOf } from "../../model/web.ts";
import { worstCase } from "../../model/worst-case.ts";
import { afford, type Grant } from "./afford.ts";
import { Retries } from "./retry.ts";
import type { Run } from "./run.ts";

export interface Received {
  reply: Reply;
  usage: Usage;
  costUsd: number;
  /** Set when a dollar limit lowered max_tokens. */
  short?: Ending;
  /** Of a Message Batch's reply, which a run with another model may collect. */
  model?: string;
}

/** A failure is one that a different request might get past. */
export type Sent = Received | { failure: Failure; request: ModelRequest } | { ending: Ending };

export async function send(
  run: Run,
  request: ModelRequest,
  listeners: Listeners & { onRetry?: () => void },
): Promise<Sent> {
  const { signal } = listeners;
  const cancelled = (): Sent =>
    run.halted ? { ending: run.halted } : { failure: { kind: "aborted", message: "Cancelled." }, request };

  const submissions = run.hooks.budget?.submissions;
  // Other runs' entries matter too: they hold money that this one may have to wait for.
  if (submissions && (run.hooks.seat || isMidStep(run.history.state) || submissions.outstanding.length > 0)) {
    const sent = await (await import("./send-batched.ts")).sendBatched(run, request, listeners, submissions);
    if (sent) return sent;
  }

  // Waits, and the silence before a failure, are time lost to the API.
  let from = run.clock.elapsedMs;
  const lose = (failure?: Failure) => {
    run.stall.add(run.clock.elapsedMs - from, failure);
    from = run.clock.elapsedMs;
  };

  for (const retries = new Retries(run, signal); ; ) {
    await retries.paced(request);
    lose();
    const grant = signal.aborted ? undefined : await afford(run, request, signal);
    if (!grant) return cancelled();
    if ("outcome" in grant) return { ending: grant };

    const onData = () => {
      from = run.clock.elapsedMs;
    };
    // New keys go before a spread: after one, Node 20 makes a hidden class for every such object.
    const attempt = await attemptWithin(run, grant, { onData, ...listeners });
    const { usage, costUsd, lostUsd } = attempt;
    if ("reply" in attempt) return { reply: attempt.reply, usage, costUsd, short: grant.short };

    const { failure } = attempt;
    // A local server is silent while it reads the prompt.
    if (failure.kind === "aborted" && request.endpoint.local) onData();
    lose(failure);
    await run.record({
      type: "spent",
      on: attempt.tooDear ? "A fetch that was too dear, at an estimate." : failure.message,
      usage,
      costUsd,
      lostUsd,
    });
    if (attempt.tooDear) return { ending: grant.limit };
    if (failure.kind === "aborted") return cancelled();
    if (failure.kind === "too_long" || failure.kind === "rejected") return { failure, request };
    const ending = await retries.after(failure, listeners.onRetry);
    lose();
    if (ending) return { ending };
  }
}

/** Whatever happens, what the grant holds of a shared budget is given back. */
async function attemptWithin(run: Run, grant: Grant, listeners: Listeners) {
  const { request, promptUsd, usdPerOutputToken: rate } = grant;
  const { price } = request.endpoint;
  const most = { promptUsd, outputUsd: request.maxTokens * rate, usdPerSecond: TOP_TOKENS_PER_SECOND * rate };
  let [costUsd, lostUsd] = [0, 0];
  try {
    await run.record({ type: "request", ...most });
    if (request.purpose === "reply" && thinkingDropped(request))
      run.noticeOnce(
        `${request.model} cannot think in a reply of under ${THINKING_ROOM} tokens, so it does not. Raise ${grant.short ? "the cost limit" : "maxTokens"}.`,
      );
    // No setting caps a fetched PDF, so the stream is watched.
    const tooDear = run.parts.config.serverTools.length > 0 ? new AbortController() : undefined;
    const started = performance.now();
    const attempt = await run.parts.model.send(request, {
      onLimits: run.ticket?.answered,
      onWebResult: (spent) => costOf(spent, price) > grant.mostUsd && tooDear?.abort(),
      ...listeners,
      signal: tooDear ? AbortSignal.any([listeners.signal, tooDear.signal]) : listeners.signal,
    });
    run.ticket?.close("reply" in attempt ? attempt.usage : undefined);
    costUsd = costOf(attempt, price);
    const failure = "failure" in attempt && promptTokens(attempt.usage) === 0 ? attempt.failure : undefined;
    if (failure?.unanswered) lostUsd = mostAfter(most, performance.now() - started);
    if ("failure" in attempt && attempt.failure.mayFinish)
      lostUsd = failure ? promptUsd + most.outputUsd : (request.maxTokens - attempt.usage.output) * rate;
    // A request that we cut off ourselves writes nothing more.
    if (failure?.kind === "aborted")
      lostUsd = Math.min(promptUsd, worstCase(request.endpoint, request.size.likely, []).fixedUsd);
    if ("failure" in attempt && attempt.failure.unmeasured)
      lostUsd += beyondEstimate(run, request, attempt, attempt.failure.unmeasured);
    return { costUsd, lostUsd: lostUsd || undefined, tooDear: tooDear?.signal.aborted, ...attempt };
  } finally {
    run.hooks.budget?.settle(grant.heldUsd, costUsd, lostUsd);
  }
}

/** What was set aside for a broken stream's web results, less the estimate of them that its cost includes. */
function beyondEstimate(
  run: Run,
  request: ModelRequest,
  spent: Attempt,
  { first, uses }: Unmeasured,
): number {
  const { searchTokens, uncached } = run.history.seen;
  const endpoint = uncached ? { ...request.endpoint, cache: undefined } : request.endpoint;
  const allowed = allowedUses(webToolsOf(request.tools), searchTokens);
  const largest = uses.map(({ search, tokens }) => ({
    search,
    tokens: Math.max(tokens, allowed.find((use) => use.search === search)?.tokens ?? 0),
  }));
  const prompt = promptTokens(first);
  const asideUsd = worstCase(endpoint, prompt, largest).fixedUsd - worstCase(endpoint, prompt, []).fixedUsd;
  const bare = { ...spent, usage: { ...first, output: spent.usage.output } };
  return Math.max(0, asideUsd - (costOf(spent, endpoint.price) - costOf(bare, endpoint.price)));
}
