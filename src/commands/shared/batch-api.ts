// What `batch` and `eval` do for --batch-api: refuse what cannot work, set up the rounds, and collect what is left.
import type { Config } from "../../config/types.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Flags } from "../../core/facts.ts";
import { AnthropicModel } from "../../model/anthropic.ts";
import { endpointOf, PROVIDER_NAMES } from "../../model/endpoint.ts";
import { failureOf } from "../../model/failures.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { Rounds } from "../../rounds/rounds.ts";
import { isPassing, Sender } from "../../rounds/sender.ts";
import { waitingText } from "../../rounds/words.ts";
import type { Submissions } from "../../store/submissions.ts";
import { oneLine, say } from "../../terminal/print.ts";

/** Each open run has its conversation in memory. */
const MOST_OPEN = 1000;

export type StartRounds = (submissions: Submissions, onWait: (text: string) => void) => Rounds;

const noBatchApi = (why: string) => new ToolhelmError("usage", `${why} Leave out --batch-api.`);

/** `withServers` is how many runs may have their own servers up. */
export async function prepareRounds(
  config: Config,
  { model = config.model, provider = config.provider, signal }: Flags & { signal: AbortSignal },
  { concurrency, withServers }: { concurrency: number; withServers: number },
): Promise<StartRounds> {
  const lacks = (name: string) => noBatchApi(`There is no Message Batches API on ${name}.`);
  if (provider !== "anthropic") throw lacks(PROVIDER_NAMES[provider]);
  if (config.serverTools.some((tool) => String(tool.type).startsWith("web_fetch")))
    throw noBatchApi(
      "No cost limit could hold for web_fetch, whose request cannot be cut off in a Message Batch.",
    );
  const client = new AnthropicModel(config);
  const answer = await client.discover({ model, provider }, signal);
  const endpoint = endpointOf(config, { model, provider }, "found" in answer ? answer.found : {});
  if (endpoint.local || endpoint.dialect === "plain") throw lacks(`${endpoint.name} for ${model}`);
  const api = await client.batches();
  if (!api) throw lacks(endpoint.name);
  await api.newest(signal).catch((error) => {
    signal.throwIfAborted();
    const failure = failureOf(error, { provider, baseURL: config.baseURL });
    if (failure.kind === "credentials") throw new ToolhelmError("credentials", failure.message);
    // What passes is for the runs to wait out. An answer that is no list comes from something else.
    if (!isPassing(failure) || error instanceof TypeError) throw lacks(config.baseURL ?? "this endpoint");
  });
  const room = { concurrency, seats: Math.max(concurrency, Math.min(MOST_OPEN, withServers)) };
  return (submissions, onWait) => new Rounds(submissions, Sender.of(submissions, api, config), room, onWait);
}

/** Waits for the Message Batches that no run wants any more, since they are billed all the same. */
export async function collectRest(submissions: Submissions, config: Config, signal: AbortSignal) {
  if (signal.aborted || submissions.outstanding.length === 0) return;
  const api = await new AnthropicModel(config).batches();
  if (!api) return;
  const sender = Sender.of(submissions, api, config);
  const waits = submissions.outstanding.flatMap(({ name }) => sender.waitFor(name) ?? []);
  if (waits.length > 0) say(oneLine(`${waitingText(submissions)} Only the cost is still needed.`), "dim");
  await unlessAborted(Promise.all(waits), signal);
  for (const { name } of submissions.outstanding) {
    const failure = sender.failureOf(name);
    if (failure) say(failure.message, "yellow");
  }
}
