// Sends a run's first request on the strength of the tools that its servers listed last time.
// Nothing of the reply is shown or run until the live lists give the very same prompt.
import { availableParallelism } from "node:os";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Setup } from "../../core/facts.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { connect } from "./connect.ts";
import type { TextRelay } from "./relay.ts";
import { buildRequest } from "./request.ts";
import type { Run } from "./run.ts";
import { type Sent, send } from "./send.ts";
import { ready, setupFor } from "./tools.ts";

const HEAD_START_MS = 10;

const promptOf = (setup?: Setup) => JSON.stringify([setup?.system, setup?.situation, setup?.tools]);

/** Undefined if there was nothing to go on, or the guess was wrong. */
export async function generateEarly(run: Run, relay: TextRelay): Promise<Sent | undefined> {
  // After a script, the servers are up, or the model has yet to hear that they restarted.
  if (run.history.callIds.size > 0) return undefined;
  const catalog = await unlessAborted(run.parts.servers.guess(), run.signal);
  if (!catalog) return undefined;

  // Servers that would leave the host no core of its own start after the request has left.
  const crowded = catalog.servers.length >= availableParallelism();
  if (!crowded) void run.parts.servers.catalog();
  const unfit = await connect(run);
  if (unfit) return { ending: unfit };
  // A wrong guess would cost a local model minutes, or pay for web searches.
  if (run.endpoint.local || run.parts.config.serverTools.length > 0) return undefined;
  const guess = await setupFor(run, catalog);
  const request = buildRequest(run, {}, guess);
  const wrong = new AbortController();
  const signal = AbortSignal.any([run.signal, wrong.signal]);
  let onStart = () => {};
  // Once the API has counted the prompt, what a dropped request cost is known.
  const counted = new Promise<void>((resolve) => {
    onStart = resolve;
  });
  const onRetry = () => {
    relay.onRetry();
    onStart();
  };
  const sending = send(run, request, { ...relay.listeners, signal, onStart, onRetry });
  sending.then(onStart, onStart);

  await Promise.race([counted, setImmediate().then(() => sleep(HEAD_START_MS))]);
  const ending = await ready(run);
  if (!ending && promptOf(run.history.setup) === promptOf(guess)) {
    relay.release();
    return sending;
  }
  await counted;
  wrong.abort();
  const sent = await sending;
  relay.onRetry();
  if ("reply" in sent) {
    await run.record({
      type: "spent",
      on: "A request made before the servers' tools were known.",
      usage: sent.usage,
      costUsd: sent.costUsd,
    });
  }
  return ending && { ending };
}
