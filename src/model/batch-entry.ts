// One request as an entry of a Message Batch: its parameters, its price, and the attempt that its result amounts to.
import { APIError } from "@anthropic-ai/sdk/core/error";
import type { MessageBatchIndividualResponse } from "@anthropic-ai/sdk/resources/messages/batches";
import type { Message, TextBlockParam } from "@anthropic-ai/sdk/resources/messages/messages";
import { isTooDeep } from "../bridge/foreign-json.ts";
import { stringifyExact } from "../core/json.ts";
import { parseExact } from "../core/json-text.ts";
import { NO_USAGE } from "../core/state.ts";
import type { Endpoint } from "./endpoint.ts";
import { type Destination, failureOf } from "./failures.ts";
import type { Attempt, Listeners, ModelRequest } from "./model.ts";
import { paramsOf } from "./params.ts";
import { costOf, HOUR_WRITE_FACTOR, type Price } from "./prices.ts";
import { ReplyStream } from "./stream.ts";
import { billingOf, usageOf, withEstimates } from "./usage.ts";

const BATCH_FACTOR = 0.5;
const HOUR = { cache_control: { type: "ephemeral", ttl: "1h" } } as const;
/** The replies that a conversation must hold before it is cached. */
const CACHED_AFTER = 2;

/**
 * A round takes up to an hour, so a five-minute entry would be written at 1.25 times the input rate and lapse
 * unread. An hour's entry costs twice the rate, and so pays from its second read. The prefix that all rows share
 * has many. A conversation has one each round, and most are short, so it is cached only once it has gone on.
 */
export function entryParams(request: ModelRequest): string {
  const endpoint = { ...request.endpoint, cache: undefined };
  const { stream: _, system, ...params } = paramsOf({ ...request, endpoint });
  const replies = request.messages.filter(({ role }) => role === "assistant").length;
  return stringifyExact({
    ...params,
    system: (system as TextBlockParam[]).map((block) =>
      block.cache_control ? { ...block, ...HOUR } : block,
    ),
    ...(request.purpose === "reply" && replies >= CACHED_AFTER && HOUR),
  });
}

/** Web searches are not discounted. */
export function batchPrice(price: Price): Price {
  return { ...price, factor: price.factor * BATCH_FACTOR, worstFactor: price.worstFactor * BATCH_FACTOR };
}

/** For setting money aside: any token of the prompt may be written to the hour's cache. */
export function atWorstInBatch(endpoint: Endpoint): Endpoint {
  const hourly = <Rates extends Pick<Price, "input" | "cacheWrite">>(rates: Rates): Rates => ({
    ...rates,
    cacheWrite: Math.max(rates.cacheWrite, rates.input * HOUR_WRITE_FACTOR),
  });
  const price = batchPrice(endpoint.price);
  return { ...endpoint, price: { ...hourly(price), long: price.long && hourly(price.long) } };
}

export function costOfResult({ result }: MessageBatchIndividualResponse, price: Price): number {
  if (result.type !== "succeeded") return 0;
  const { usage } = result.message;
  return costOf({ usage: usageOf(usage), billing: billingOf(usage as object) }, price);
}

/** Only an entry that succeeded is billed. */
export function attemptOf(
  line: string,
  request: ModelRequest,
  listeners: Listeners,
  to: Destination,
): Attempt {
  const { result } = parseExact(line) as MessageBatchIndividualResponse;
  if (result.type === "succeeded") return gathered(result.message, request, listeners);
  if (result.type !== "errored") {
    const what = result.type === "expired" ? "expired" : "was cancelled";
    const message = `The Message Batch ${what} before the API came to this request.`;
    return { usage: NO_USAGE, failure: { kind: "transient", message } };
  }
  const headers = new Headers(result.error.request_id ? { "request-id": result.error.request_id } : {});
  return {
    usage: NO_USAGE,
    failure: failureOf(new APIError(undefined, result.error, undefined, headers), to),
  };
}

/** It is played as a stream, so that it is read by the same rules. */
function gathered(message: Message, request: ModelRequest, listeners: Listeners): Attempt {
  const stream = new ReplyStream(listeners, request);
  stream.add({ type: "message_start", message });
  for (const [index, block] of message.content.entries()) {
    if ("input" in block && !isTooDeep(block.input)) {
      const delta = { type: "input_json_delta", partial_json: stringifyExact(block.input) } as const;
      stream.add({ type: "content_block_delta", index, delta });
    }
    stream.add({ type: "content_block_stop", index });
  }
  const { usage, billing } = stream.spent;
  const read = message.stop_reason ? stream.reply() : undefined;
  if (!read || (read.brokenCall && read.stop === "tool_use"))
    return { usage, billing, failure: { kind: "transient", message: "The reply was not whole." } };
  const { brokenCall: _, ...reply } = read;
  return { usage: withEstimates(usage, request, reply), billing, reply };
}
