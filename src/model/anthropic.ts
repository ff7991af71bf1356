// The Messages API, through the Anthropic SDK.
import type Anthropic from "@anthropic-ai/sdk";
import type { Config } from "../config/types.ts";
import { spans } from "../tracing/active.ts";
import { failureOf } from "./failures.ts";
import type { Model } from "./model.ts";
import { paramsOf } from "./params.ts";
import { ReplyStream } from "./stream.ts";

/** As much of the SDK's client as is used, so that the Bedrock, Vertex and Foundry clients fit too. */
export interface AnthropicClient {
  messages: Pick<Anthropic["messages"], "create"> & Partial<Pick<Anthropic["messages"], "countTokens">>;
}

export function anthropicModel(config: Config, given?: AnthropicClient): Model {
  let made: Promise<AnthropicClient> | undefined;
  const client = () => {
    made ??= given
      ? Promise.resolve(given)
      : import("./own-client.ts").then(({ ownClient }) => ownClient(config));
    return made;
  };
  const idleMs = config.retry.idleSeconds * 1000;

  return {
    load: () => client().catch(() => {}),

    async send(request, listeners) {
      const stream = new ReplyStream(listeners, request.maxTokens);
      const { signal } = listeners;
      try {
        // Retries are the caller's: they must be counted, priced and shared between runs.
        const options = {
          signal,
          maxRetries: 0,
          timeout: idleMs,
          streamIdleTimeout: idleMs,
          ...(await spans())?.modelOptions(request.runId),
        };
        const events = await (await client()).messages.create(paramsOf(request), options);
        for await (const event of events) stream.add(event);
        return { reply: stream.reply(), usage: stream.usage };
      } catch (error) {
        if (signal.aborted)
          return { failure: { kind: "aborted", message: "Cancelled." }, usage: stream.usage };
        return { failure: failureOf(error, config.baseURL !== undefined), usage: stream.usage };
      }
    },

    async countTokens(request, signal) {
      const { model, system, tools, messages, output_config } = paramsOf(request);
      try {
        const params = { model, system, tools, messages, output_config };
        const count = await (await client()).messages.countTokens?.(params, {
          signal,
          maxRetries: 0,
          timeout: 10_000,
          ...(await spans())?.modelOptions(request.runId),
        });
        return count?.input_tokens;
      } catch {
        // Many endpoints cannot count. The caller then keeps its own upper bound.
        return undefined;
      }
    },
  };
}
