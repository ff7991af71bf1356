// Sends one request until it succeeds, never letting an attempt cost more than is left.
import type { Ending, Usage } from "../../core/facts.ts";
import type { Failure, Listeners, ModelRequest, Reply } from "../../model/model.ts";
import { THINKING_ROOM, thinkingDropped } from "../../model/params.ts";
import { costOf, TOP_TOKENS_PER_SECOND } from "../../model/prices.ts";
import { afford } from "./afford.ts";
import { Retries } from "./retry.ts";
import type { Run } from "./run.ts";

export interface Received {
  reply: Reply;
  usage: Usage;
  costUsd: number;
  /** Set when a dollar limit lowered max_tokens. */
  short?: Ending;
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

  for (const retries = new Retries(run, signal); ; ) {
    await retries.paced();
    const grant = signal.aborted ? undefined : await afford(run, request, signal);
    if (!grant) return cancelled();
    if ("outcome" in grant) return { ending: grant };

    const { promptUsd, usdPerOutputToken: rate } = grant;
    await run.record({
      type: "request",
      promptUsd,
      outputUsd: grant.request.maxTokens * rate,
      usdPerSecond: TOP_TOKENS_PER_SECOND * rate,
    });
    if (request.purpose === "reply" && thinkingDropped(grant.request))
      run.noticeOnce(
        `${request.model} cannot think in a reply of under ${THINKING_ROOM} tokens, so it does not. Raise ${grant.short ? "the cost limit" : "maxTokens"}.`,
      );
    // No setting caps a fetched PDF, so the stream is watched.
    const tooDear = new AbortController();
    const attempt = await run.parts.model.send(grant.request, {
      ...listeners,
      signal: AbortSignal.any([signal, tooDear.signal]),
      onWebResult: (spent) => costOf(spent, request.endpoint.price) > grant.mostUsd && tooDear.abort(),
    });
    const { usage } = attempt;
    const costUsd = costOf(attempt, request.endpoint.price);
    run.hooks.budget?.settle(grant.heldUsd, costUsd);
    if ("reply" in attempt) return { reply: attempt.reply, usage, costUsd, short: grant.short };

    const { failure } = attempt;
    await run.record({ type: "spent", on: failure.message, usage, costUsd });
    if (tooDear.signal.aborted) return { ending: grant.limit };
    if (failure.kind === "aborted") return cancelled();
    if (failure.kind === "too_long" || failure.kind === "rejected") return { failure, request };
    const ending = await retries.after(failure, listeners.onRetry);
    if (ending) return { ending };
  }
}
