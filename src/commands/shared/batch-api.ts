// What `batch` and `eval` do for --batch-api: refuse what cannot work, and set up the rounds.
import type { Config } from "../../config/types.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Flags } from "../../core/facts.ts";
import { AnthropicModel } from "../../model/anthropic.ts";
import { endpointOf, PROVIDER_NAMES } from "../../model/endpoint.ts";
import { failureOf } from "../../model/failures.ts";
import { Rounds } from "../../rounds/rounds.ts";
import { isPassing, Sender } from "../../rounds/sender.ts";
import type { Submissions } from "../../store/submissions.ts";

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
