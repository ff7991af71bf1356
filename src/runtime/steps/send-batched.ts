// Sends one request as an entry of a Message Batch, or collects the entry that an earlier try at this step sent.
import type { Ending } from "../../core/facts.ts";
import { stringifyExact } from "../../core/json.ts";
import { NO_SESSION } from "../../core/server-sessions.ts";
import { NO_USAGE } from "../../core/state.ts";
import type { Entry } from "../../core/submitted.ts";
import { attemptOf, atWorstInBatch } from "../../model/batch-entry.ts";
import type { Attempt, Failure, Listeners, ModelRequest } from "../../model/model.ts";
import { costOf } from "../../model/prices.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { digest } from "../../platform/paths.ts";
import { isPassing, lasting, Sender } from "../../rounds/sender.ts";
import { waitingText } from "../../rounds/words.ts";
import { type Submissions, submissionOf } from "../../store/submissions.ts";
import { afford } from "./afford.ts";
import { ATTEMPTS, Retries } from "./retry.ts";
import type { Run } from "./run.ts";
import type { Sent } from "./send.ts";

const WAITING: Ending = { outcome: "interrupted", reason: "Waiting for its request in a Message Batch." };

/** Undefined if the signal aborts, or if the request is still to be made and the run has no seat, so must stream it. */
export async function sendBatched(
  run: Run,
  request: ModelRequest,
  listeners: Listeners,
  submissions: Submissions,
): Promise<Sent | undefined> {
  const { history, hooks, parts } = run;
  const { signal } = listeners;
  const api = await parts.model.batches?.();
  if (!api) return undefined;
  const sender = Sender.of(submissions, api, parts.config);
  // Not the model or its settings: a rerun with other flags still takes the reply that has been paid for.
  const keyOf = ({ purpose, system, situation, messages }: ModelRequest) =>
    digest(stringifyExact([purpose, system, situation, messages]));
  let key = keyOf(request);
  const entries = () => history.state.submitted ?? [];
  const failed = async (failure: Failure): Promise<Sent> =>
    failure.kind === "too_long" || failure.kind === "rejected"
      ? { failure, request }
      : { ending: (await new Retries(run, signal).after(lasting(failure))) as Ending };

  /** What became of the entry, or what the step must return because that is not known. */
  async function collect(entry: Entry, heard: Listeners) {
    const name = submissionOf(entry.id);
    const wait = sender.waitFor(name);
    if (wait && !signal.aborted) await waitOut(run, wait, submissions, signal);
    if (signal.aborted) return {};
    const [submission, trouble] = [submissions.get(name), sender.failureOf(name)];
    if (submission && trouble) return { unknown: await failed(trouble) };
    const line = submission && submissions.resultOf(submission, entry.id);
    const message = submission ? "The API no longer had its reply." : "A request that was never submitted.";
    const attempt: Attempt = line
      ? attemptOf(line, request, heard, { provider: "anthropic", baseURL: parts.config.baseURL })
      : { usage: NO_USAGE, failure: trouble ?? { kind: "transient", message } };
    const costUsd = submission ? costOf(attempt, submission.price) : 0;
    const lostUsd = submission && !line ? entry.mostUsd : undefined;
    const price = async (on: string) => {
      if (entry.priced) return;
      await run.record({ type: "spent", on, usage: attempt.usage, costUsd, lostUsd, entry: entry.id });
    };
    return { attempt, costUsd, price };
  }

  for (;;) {
    const tries = entries().filter((entry) => entry.key === key);
    const latest = tries.at(-1);
    if (latest) {
      const { unknown, attempt, costUsd, price } = await collect(latest, listeners);
      if (!attempt) return unknown;
      if ("reply" in attempt) {
        const spent = latest.priced ? { usage: NO_USAGE, costUsd: 0 } : { usage: attempt.usage, costUsd };
        return { reply: attempt.reply, ...spent, short: latest.short, model: latest.model };
      }
      const { failure } = attempt;
      await price(failure.message);
      const made = tries.filter(({ id }) => submissions.get(submissionOf(id))).length;
      if (!isPassing(failure) || made >= (parts.config.retry.attempts ?? ATTEMPTS)) return failed(failure);
    }

    // The conversation has moved on from these, as when `resume` brings a new message. They count all the same.
    for (const entry of entries().filter(({ priced }) => !priced)) {
      const { unknown, price } = await collect(entry, { signal });
      if (!price) return unknown;
      run.noticeOnce(
        "A reply from a Message Batch is paid for but not used: a new message, or a change to a server, came after its request.",
      );
      await price("A reply to the conversation as it was before.");
    }
    if (!hooks.seat) return undefined;

    const worst = { ...request, endpoint: atWorstInBatch(request.endpoint) };
    const grant = signal.aborted ? undefined : await afford(run, worst, signal);
    if (!grant) return undefined;
    if ("outcome" in grant) return { ending: grant };
    // New caps on the web tools take the thinking out of the conversation.
    if (request.purpose === "reply") key = keyOf(grant.request);
    let id: string | Failure;
    try {
      id = sender.queue({ ...grant.request, endpoint: request.endpoint }, grant.heldUsd);
    } finally {
      hooks.budget?.settle(grant.heldUsd, 0);
    }
    if (typeof id !== "string") return failed(id);
    // This is written before anything can be uploaded, so the API never has an entry that no journal names.
    const { promptUsd, short } = grant;
    const outputUsd = grant.request.maxTokens * grant.usdPerOutputToken;
    const batched = { id, key, model: request.model, short };
    await run.record({ type: "request", promptUsd, outputUsd, usdPerSecond: 0, batched }, true);
  }
}

/** Off the run's clock, and closed if it can be. */
async function waitOut(run: Run, wait: Promise<void>, submissions: Submissions, signal: AbortSignal) {
  const { seat } = run.hooks;
  if (seat && !needsServers(run)) {
    seat.leave(wait);
    return run.halt(WAITING);
  }
  if (!seat) run.noticeOnce(`${waitingText(submissions)} Nothing is lost if you stop, and go on later.`);
  const waiting = unlessAborted(wait, signal);
  await run.clock.waiting(() => seat?.rest(waiting) ?? waiting);
}

/** Whether closing the run would stop a server on which the model may have set something up. */
function needsServers({ parts, history }: Run): boolean {
  return parts.config.servers.some((server) => {
    // A transient run, an eval's trial, shares no server.
    if (server.builtin || server.stateless || (server.shared && !parts.transient)) return false;
    return history.sessions.used.has(parts.servers.sessionOf(server) ?? NO_SESSION);
  });
}
