// Turns a request into the Messages API's parameters and headers.
import type {
  MessageCreateParamsStreaming,
  MessageParam,
  TextBlockParam,
  ThinkingConfigParam,
} from "@anthropic-ai/sdk/resources/messages";
import type { Message } from "../core/blocks.ts";
import type { ModelRequest } from "./model.ts";
import { plainPrompt } from "./plain.ts";

const CACHE = { cache_control: { type: "ephemeral" } } as const;
/** In blocks. */
const LOOK_BACK = 20;
const NOTES_BETA = "thinking-display-updates-2026-08-18";
/** The API's least budget is 1,024 tokens, and the answer needs as many. */
export const THINKING_ROOM = 2048;
const MOST_THINKING = 10_000;

export function paramsOf(request: ModelRequest): MessageCreateParamsStreaming {
  const { endpoint, effort, outputSchema, container } = request;
  const { system, tools, messages } =
    endpoint.dialect === "plain" ? plainPrompt(request, endpoint) : cachedPrompt(request);
  const format = outputSchema && { format: { type: "json_schema" as const, schema: outputSchema } };
  const thinking = thinkingOf(request);
  return {
    model: endpoint.modelId,
    max_tokens: request.maxTokens,
    stream: true,
    ...(tools.length > 0 && { tools }),
    ...(endpoint.cache === "automatic" && CACHE),
    ...((effort || format) && { output_config: { effort, ...format } }),
    ...(thinking && { thinking }),
    ...(container && { container }),
    system,
    messages: messages as MessageParam[],
  };
}

export function headersOf({ endpoint, thinking }: ModelRequest): Record<string, string> {
  return {
    ...endpoint.headers,
    ...(thinking === "notes" && { "anthropic-beta": NOTES_BETA }),
    // llama.cpp resets a connection that is used again.
    ...(endpoint.local && { connection: "close" }),
  };
}

/** One marker ends the part that runs share, and another follows the conversation's end. */
function cachedPrompt({ endpoint, system, situation, tools, messages }: ModelRequest) {
  const blocks: TextBlockParam[] = [{ type: "text", text: system, ...CACHE }];
  if (situation) blocks.push({ type: "text", text: situation });
  const ends = [...(endpoint.cache === "markers" ? [messages.length - 1] : []), ...lostEnd(messages)];
  return { system: blocks, tools, messages: ends.length > 0 ? marked(messages, ends) : messages };
}

/** Where the request before ended, if that is further back than a marker looks for a cache entry. */
function lostEnd(messages: Message[]): number[] {
  const replied = messages.findLastIndex(({ role }) => role === "assistant");
  const since = messages.slice(replied).reduce((sum, { content }) => sum + content.length, 0);
  return since >= LOOK_BACK && messages[replied - 1]?.role === "user" ? [replied - 1] : [];
}

function marked(messages: Message[], ends: number[]): Message[] {
  return messages.map((message, at) => {
    const last = ends.includes(at) && message.content.at(-1);
    return last
      ? { ...message, content: message.content.with(-1, { ...last, ...CACHE } as typeof last) }
      : message;
  });
}

function thinkingOf({ endpoint, thinking, maxTokens }: ModelRequest): ThinkingConfigParam | undefined {
  if (!thinking) return undefined;
  // Only the SDK's beta types have "updates".
  const display = (thinking === "notes" ? "updates" : "summarized") as "summarized";
  if (endpoint.thinking === "adaptive") return { type: "adaptive", display };
  const budget = Math.min(MOST_THINKING, Math.floor(maxTokens / 2));
  return maxTokens >= THINKING_ROOM ? { type: "enabled", budget_tokens: budget } : undefined;
}

export const thinkingDropped = (request: ModelRequest) => Boolean(request.thinking && !thinkingOf(request));
