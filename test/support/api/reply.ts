// Turns a scripted reply into the message that the API would send: signed, cut to fit and counted.
import { newId, text, thinking } from "./blocks.ts";
import { hashBlock, isThinking } from "./content.ts";
import { bytesOf, link } from "./digest.ts";
import { sign } from "./signatures.ts";

/** What a block's deltas spell out; undefined for a block that arrives whole. */
export const payloadOf = (block) =>
  block.cutJson ?? block.text ?? block.thinking ?? (block.input && JSON.stringify(block.input));

function cut(block, bytes) {
  // In streaming mode the decoder holds back a character that the cut split.
  const kept = new TextDecoder().decode(Buffer.from(payloadOf(block) ?? "").subarray(0, bytes), {
    stream: true,
  });
  if (!kept) return [];
  return [block.input ? { ...block, input: {}, cutJson: kept } : { ...block, [block.type]: kept }];
}

function fit(blocks, room) {
  const content = [];
  let bytes = 0;
  for (const block of blocks) {
    const size = bytesOf(payloadOf(block) ?? "");
    if (bytes + size > room)
      return { content: [...content, ...cut(block, room - bytes)], bytes: room, full: true };
    content.push(block);
    bytes += size;
  }
  return { content, bytes };
}

function seal(block, binding) {
  if (block.type === "thinking") return { ...block, signature: sign(binding, block.thinking) };
  if (block.type === "redacted_thinking") return { ...block, data: sign(binding, "") };
  binding.prefix = link(binding.prefix, hashBlock(block, "assistant"));
  return block;
}

/** Brings each short form of a reply to `{ content: Block[], ... }`. */
export function spellOut(reply) {
  if (reply.status) return reply;
  const full = typeof reply === "string" || Array.isArray(reply) || reply.type ? { content: reply } : reply;
  const blocks = full.content === "" ? [] : [full.content ?? []].flat();
  return { ...full, content: blocks.map((block) => (typeof block === "string" ? text(block) : block)) };
}

/** Advances `binding` to the end of the reply. */
export function compose(reply, body, { binding, windowLeft, inputUsage }, options) {
  const thinks = options.thinking && body.thinking?.type !== "disabled" && reply.content.length > 0;
  const blocks = thinks && !isThinking(reply.content[0]) ? [thinking(), ...reply.content] : reply.content;
  const room = Math.min(body.max_tokens, windowLeft);
  const { content, bytes, full } = fit(blocks, Math.floor(room * options.bytesPerToken));
  const natural = content.some((block) => block.type === "tool_use") ? "tool_use" : "end_turn";
  const overflow = room === body.max_tokens ? "max_tokens" : "model_context_window_exceeded";
  const { stop = natural } = reply;
  const uses = (name) =>
    content.filter((block) => block.type === "server_tool_use" && block.name === name).length;
  const serverUse = { web_search_requests: uses("web_search"), web_fetch_requests: uses("web_fetch") };
  return {
    id: newId("msg"),
    type: "message",
    role: "assistant",
    model: body.model,
    content: content.map((block) => seal(block, binding)),
    stop_reason: full ? overflow : stop,
    stop_sequence: stop === "stop_sequence" ? (body.stop_sequences?.[0] ?? null) : null,
    stop_details: reply.stopDetails ?? null,
    container: reply.container ? { id: reply.container } : null,
    usage: {
      ...inputUsage,
      output_tokens: Math.min(room, Math.max(1, Math.ceil(bytes / options.bytesPerToken))),
      server_tool_use: Object.values(serverUse).some(Boolean) ? serverUse : null,
      ...reply.usage,
    },
  };
}
