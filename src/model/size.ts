// How large a prompt is, before the API has counted it.
import { mediaTokens } from "../bridge/result.ts";
import { blocksOf, isMedia } from "../core/blocks.ts";
import type { Conversation } from "../core/conversation.ts";
import { isDeferred, nameOf } from "../core/history.ts";
import { type Endpoint, takes } from "./endpoint.ts";
import type { Prompt, PromptSize } from "./model.ts";

export const BYTES_PER_TOKEN = 3;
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

const toolSizes = new WeakMap<Prompt["tools"], { bytes: number; tokens: number }>();

/** Runs share one list of tools, which is never changed. */
function toolsSize(tools: Prompt["tools"]) {
  let size = toolSizes.get(tools);
  if (!size) {
    const loaded = tools.filter((tool) => !isDeferred(tool));
    const tokens = SERVER_TOOL_TOKENS * loaded.filter((tool) => !("input_schema" in tool)).length;
    size = { bytes: jsonBytes(loaded), tokens };
    toolSizes.set(tools, size);
  }
  return size;
}

/** Only what came after the `measured` part is weighed, so the work per turn stays flat. */
export function promptSize(
  prompt: Prompt,
  endpoint: Endpoint,
  measured?: Conversation["measured"],
): PromptSize {
  let tokens = measured?.tokens ?? PREAMBLE_TOKENS;
  let bytes = 0;
  if (!measured) {
    const tools = toolsSize(prompt.tools);
    bytes += jsonBytes([prompt.system, prompt.situation, prompt.outputSchema]) + ",".length + tools.bytes;
    tokens += tools.tokens;
  }
  const added = prompt.messages.slice(measured?.upTo);
  for (const message of added) {
    bytes += 100 * message.content.length;
    for (const block of blocksOf(message)) {
      if (isMedia(block)) tokens += takes(endpoint, block) ? mediaTokens(block) : 0;
      else if (block.type !== "tool_reference") bytes += jsonBytes(block);
      else bytes += jsonBytes(prompt.tools.find((tool) => nameOf(tool) === block.tool_name) ?? "");
    }
  }
  return {
    atLeast: measured ? measured.prompt + added.length : 0,
    likely: tokens + Math.ceil(bytes / BYTES_PER_TOKEN),
    atMost: tokens + bytes,
  };
}
