// Gathers a stream's events into a reply. The SDK's own helper completes cut JSON silently, so it is not used.
import type {
  Usage as ApiUsage,
  ContentBlockParam,
  RawMessageStreamEvent,
} from "@anthropic-ai/sdk/resources/messages";
import type { Usage } from "../core/facts.ts";
import { isObject } from "../core/json.ts";
import { NO_USAGE } from "../core/state.ts";
import type { Listeners, Reply } from "./model.ts";
import { TOP_TOKENS_PER_SECOND } from "./prices.ts";

/** Stop reasons after which the reply is used as it is, so its calls must be whole. */
const WHOLE = ["tool_use", "end_turn", "stop_sequence", "pause_turn"];

export class ReplyStream {
  #usage: Usage = NO_USAGE;
  #blocks = new Map<number, ContentBlockParam>();
  #inputs = new Map<number, string>();
  #open = new Set<number>();
  #end: Omit<Reply, "content"> | undefined;
  #streamedChars = 0;
  #startedAt: number | undefined;
  readonly #maxTokens: number;
  readonly #listeners: Listeners;

  constructor(listeners: Listeners, maxTokens: number) {
    this.#listeners = listeners;
    this.#maxTokens = maxTokens;
  }

  /** A stream that broke never said how much it had written, and thinking is not streamed whole. */
  get usage(): Usage {
    if (this.#end || this.#startedAt === undefined) return this.#usage;
    const byTime = ((performance.now() - this.#startedAt) / 1000) * TOP_TOKENS_PER_SECOND;
    const estimate = Math.ceil(Math.max(this.#usage.output, this.#streamedChars / 3, byTime));
    return { ...this.#usage, output: Math.min(estimate, this.#maxTokens) };
  }

  add(event: RawMessageStreamEvent): void {
    switch (event.type) {
      case "message_start":
        this.#count(event.message.usage);
        this.#startedAt = performance.now();
        this.#listeners.onStart?.();
        break;
      case "content_block_start":
        this.#blocks.set(event.index, event.content_block as ContentBlockParam);
        this.#open.add(event.index);
        if (event.content_block.type === "text") this.#listeners.onText?.(event.content_block.text ?? "");
        break;
      case "content_block_delta":
        this.#extend(event);
        break;
      case "content_block_stop":
        this.#open.delete(event.index);
        break;
      case "message_delta": {
        const { stop_reason, stop_details, container } = event.delta;
        const details = [stop_details?.category, stop_details?.explanation].filter(Boolean).join(": ");
        this.#end = { stop: stop_reason ?? null, details: details || undefined, container: container?.id };
        this.#count(event.usage);
        break;
      }
    }
  }

  /** Throws if the stream stopped short. */
  reply(): Reply {
    if (!this.#end) throw new Error("The reply's stream ended early.");
    const whole = WHOLE.includes(this.#end.stop ?? "");
    for (const [index, block] of this.#blocks) {
      if (!("input" in block)) continue;
      const json = this.#inputs.get(index);
      const input = json ? parsed(json) : block.input;
      if (isObject(input) && !this.#open.has(index)) block.input = input;
      else if (whole) throw new Error("The reply held a tool call whose JSON was cut or malformed.");
    }
    return { content: [...this.#blocks.values()], ...this.#end };
  }

  #extend({ index, delta }: Extract<RawMessageStreamEvent, { type: "content_block_delta" }>): void {
    const block = this.#blocks.get(index);
    if (delta.type === "input_json_delta") {
      this.#inputs.set(index, (this.#inputs.get(index) ?? "") + delta.partial_json);
      this.#streamedChars += delta.partial_json.length;
    } else if (delta.type === "text_delta" && block?.type === "text") {
      block.text += delta.text;
      this.#streamedChars += delta.text.length;
      this.#listeners.onText?.(delta.text);
    } else if (delta.type === "citations_delta" && block?.type === "text") {
      block.citations = [...(block.citations ?? []), delta.citation];
    } else if (delta.type === "thinking_delta" && block?.type === "thinking") {
      block.thinking += delta.thinking;
      this.#streamedChars += delta.thinking.length;
    } else if (delta.type === "signature_delta" && block?.type === "thinking") {
      block.signature = delta.signature;
    }
  }

  #count(usage: { [Key in keyof ApiUsage]?: ApiUsage[Key] | null } | undefined): void {
    const before = this.#usage;
    this.#usage = {
      input: usage?.input_tokens ?? before.input,
      output: usage?.output_tokens ?? before.output,
      cacheWrite: usage?.cache_creation_input_tokens ?? before.cacheWrite,
      cacheRead: usage?.cache_read_input_tokens ?? before.cacheRead,
      webSearches: usage?.server_tool_use?.web_search_requests ?? before.webSearches,
    };
  }
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
