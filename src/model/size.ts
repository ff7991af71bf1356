// How large a prompt is, before the API has counted it.
import { mediaTokens } from "../bridge/result.ts";
import { blocksOf, isMedia } from "../core/blocks.ts";
import type { Conversation } from "../core/conversation.ts";
import { nameOf } from "../core/history.ts";
import type { ModelRequest } from "./model.ts";

export interface PromptSize {
  /** The part that the API has already counted. */
  atLeast: number;
  /** For deciding when to compact. */
  likely: number;
  /** For the dollar limit: no text has more tokens than bytes. */
  atMost: number;
}

const BYTES_PER_TOKEN = 3;
/** The API adds its own words about tools, and more for each tool that it runs itself. */
const PREAMBLE_TOKENS = 700;
const SERVER_TOOL_TOKENS = 3000;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** The usual rule of thumb, for the figures that people are shown and set. */
export function roughTokens(value: unknown): number {
  return Math.ceil(jsonBytes(value) / 4);
}

/** Only what came after the `measured` part is weighed, so the work per turn stays flat. */
export function promptSize(request: ModelRequest, measured: Conversation["measured"]): PromptSize {
  let tokens = measured?.tokens ?? PREAMBLE_TOKENS;
  let bytes = 0;
  // A plain endpoint's tools grow between requests, so they are weighed each time.
  if (!measured || request.plain) {
    const loaded = request.tools.filter((tool) => !("defer_loading" in tool && tool.defer_loading));
    bytes += jsonBytes([request.system, request.situation, request.outputSchema, loaded]);
    tokens += SERVER_TOOL_TOKENS * loaded.filter((tool) => !("input_schema" in tool)).length;
  }
  for (const message of request.messages.slice(measured?.upTo)) {
    bytes += 100 * message.content.length;
    for (const block of blocksOf(message)) {
      if (isMedia(block)) tokens += mediaTokens(block);
      else if (block.type !== "tool_reference") bytes += jsonBytes(block);
      else bytes += jsonBytes(request.tools.find((tool) => nameOf(tool) === block.tool_name) ?? "");
    }
  }
  return {
    atLeast: measured?.tokens ?? 0,
    likely: tokens + Math.ceil(bytes / BYTES_PER_TOKEN),
    atMost: tokens + bytes,
  };
}
