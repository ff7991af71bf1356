// Renews the prompt cache during a long wait. Reading a prompt costs a twelfth of writing it again, or less.
import { buildRequest } from "./request.ts";
import type { Run } from "./run.ts";
import { send } from "./send.ts";

/** From the start of the request that last used an entry. */
const LIFETIME_MS = 300_000;
const RENEW_AFTER_MS = 270_000;

/** A run goes on after its calls, so renewals may cost nearly what they save. A person may not come back. */
export const RENEWALS = { calls: 8, chat: 3 };

/** Gives a function that stops it. `after` follows each renewal. */
export function keepWarm(run: Run, most: number, after?: () => Promise<void>): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let renewing: Promise<void> | undefined;
  let stopped = false;
  const plan = (left: number) => {
    if (stopped || left === 0) return;
    const renewAndPlan = async () => {
      const { length } = run.history;
      const renewed = await renew(run);
      if (run.history.length > length) await after?.();
      if (renewed) plan(left - 1);
    };
    timer = setTimeout(
      () => {
        renewing = renewAndPlan();
        // A fault of the store is thrown when the wait ends.
        renewing.catch(() => {});
      },
      Math.max(0, run.history.sentAt + RENEW_AFTER_MS - Date.now()),
    ).unref();
  };
  const usage = run.history.lastReply?.usage;
  if (usage && usage.cacheRead + usage.cacheWrite > 0 && !run.parts.transient && !run.hooks.seat) plan(most);
  return async () => {
    stopped = true;
    clearTimeout(timer);
    await renewing;
  };
}

/** Sends the last prompt again, for a reply of one token. */
async function renew(run: Run): Promise<boolean> {
  const { history, endpoint } = run;
  const { messages } = history.conversation;
  const sent = messages.slice(
    0,
    messages.findLastIndex(({ role }) => role === "assistant"),
  );
  // The machine may have slept.
  const leftMs = history.sentAt + LIFETIME_MS - Date.now();
  if (leftMs <= 0 || !endpoint.cache || sent.at(-1)?.role !== "user") return false;
  const request = buildRequest(run, { purpose: "renewal", messages: sent, maxTokens: 1 });
  // So short a reply cannot have a thinking budget, and a request without one misses the cache.
  if (request.thinking && endpoint.thinking === "budget") return false;
  const answer = await send(run, request, {
    signal: AbortSignal.any([run.signal, AbortSignal.timeout(leftMs)]),
  });
  if (!("reply" in answer)) return false;
  await run.record({ type: "spent", on: "Keeping the cache.", usage: answer.usage, costUsd: answer.costUsd });
  return answer.usage.cacheRead > answer.usage.cacheWrite;
}
