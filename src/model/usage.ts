// Reads the API's usage figures, which come in parts over a stream.
import type { BetaUsage } from "@anthropic-ai/sdk/resources/beta/messages/messages";
import type { Usage } from "../core/facts.ts";
import { promptTokens } from "../core/state.ts";
import type { Billing, ModelRequest, Reply } from "./model.ts";
import { FAST_FACTOR, REGIONAL_FACTOR } from "./prices.ts";
import { BYTES_PER_TOKEN, jsonBytes } from "./size.ts";

export type ReportedUsage = { [Key in keyof BetaUsage]?: BetaUsage[Key] | null };

export function usageOf(reported: ReportedUsage): Usage {
  return {
    input: reported.input_tokens ?? 0,
    output: reported.output_tokens ?? 0,
    cacheWrite: reported.cache_creation_input_tokens ?? 0,
    cacheRead: reported.cache_read_input_tokens ?? 0,
    webSearches: reported.server_tool_use?.web_search_requests ?? 0,
  };
}

/** An endpoint that reports nothing has billed all the same, and the limits must hold. */
export function withEstimates(usage: Usage, { size, maxTokens }: ModelRequest, { content }: Reply): Usage {
  const written = content.length > 0 ? Math.ceil(jsonBytes(content) / BYTES_PER_TOKEN) : 0;
  return {
    ...usage,
    input: promptTokens(usage) > 0 ? usage.input : size.likely,
    output: usage.output || Math.min(written, maxTokens),
  };
}

/** Undefined for the usual reply, which its counts price in full. */
export function billingOf({ cache_creation, inference_geo, speed, iterations }: ReportedUsage) {
  const hourWrites = cache_creation?.ephemeral_1h_input_tokens ?? 0;
  const factor = (inference_geo === "us" ? REGIONAL_FACTOR : 1) * (speed === "fast" ? FAST_FACTOR : 1);
  // The model's own passes are in the counts already.
  const extra = (iterations ?? [])
    .filter(({ type }) => type !== "message" && type !== "fallback_message")
    .map((part) => ({ model: ("model" in part && part.model) || undefined, usage: usageOf(part) }));
  const billing: Billing = { hourWrites, factor, extra };
  return hourWrites > 0 || factor !== 1 || extra.length > 0 ? billing : undefined;
}
