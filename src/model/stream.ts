// Gathers a stream's events into a reply. The SDK's own helper completes cut JSON silently, so it is not used.

import type {
  ContentBlock,
  ContentBlockParam,
  RawContentBlockDeltaEvent,
  RawMessageDeltaEvent,
  RawMessageStreamEvent,
} from "@anthropic-ai/sdk/resources/messages";
import type { Usage } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import { ignoresCache } from "../core/seen.ts";
import { NO_USAGE, promptTokens } from "../core/state.ts";
import { callInput } from "./call-input.ts";
import type { Attempt, Listeners, ModelRequest, Reply } from "./model.ts";
import { TOP_TOKENS_PER_SECOND } from "./prices.ts";
import { billingOf, type ReportedUsage, usageOf } from "./usage.ts";
import { type Unmeasured, useShownBy, type WebUse, webSizes, withUses } from "./web.ts";

export interface Gathered extends Reply {
  /** A call's arguments were cut, or are no JSON object. */
  brokenCall: boolean;
}

export class ReplyStream {
  #reported: ReportedUsage = {};
  #blocks = new Map<number, ContentBlockParam>();
  #inputs = new Map<number, string>();
  #open = new Set<number>();
  #end: Omit<Reply, "content"> | undefined;
  #startedAt: number | undefined;
  /** Of the first pass over the prompt. */
  #first = NO_USAGE;
  /** The text, thinking and arguments, in the pieces that they came in. */
  readonly pieces: string[] = [];
  readonly #webUses: WebUse[] = [];
  readonly #request: ModelRequest;
  readonly #listeners: Listeners;

  constructor(listeners: Listeners, request: ModelRequest) {
    this.#listeners = listeners;
    this.#request = request;
  }

  /** Only its end says how much a stream has written, or read from the web. Thinking is not streamed whole. */
  get spent(): Pick<Attempt, "usage" | "billing"> {
    let usage = usageOf(this.#reported);
    if (!this.#end && this.#startedAt !== undefined) {
      const byTime = ((performance.now() - this.#startedAt) / 1000) * TOP_TOKENS_PER_SECOND;
      const estimate = Math.ceil(Math.max(usage.output, this.pieces.join("").length / 3, byTime));
      usage.output = Math.min(estimate, this.#request.maxTokens);
      usage = withUses(usage, this.#webUses, this.#caches(usage));
    }
    if (this.#webUses.length > 0)
      usage.web = webSizes(this.#first, usage, this.#webUses, this.#caches(usage));
    return { usage, billing: billingOf(this.#reported) };
  }

  /** The web results whose size the stream never reported. */
  get unmeasured(): Unmeasured | undefined {
    return this.#end || this.#webUses.length === 0 ? undefined : { first: this.#first, uses: this.#webUses };
  }

  add(event: RawMessageStreamEvent): void {
    this.#listeners.onData?.();
    switch (event.type) {
      case "message_start":
        this.#count(event.message.usage);
        [this.#startedAt, this.#first] = [performance.now(), usageOf(this.#reported)];
        this.#listeners.onStart?.();
        // A reply that the API had ready comes whole.
        for (const [index, block] of (event.message.content ?? []).entries()) this.#begin(index, block);
        if (event.message.stop_reason) this.#finish(event.message);
        break;
      case "content_block_start":
        this.#begin(event.index, event.content_block);
        this.#open.add(event.index);
        break;
      case "content_block_delta":
        this.#extend(event);
        break;
      case "content_block_stop":
        this.#close(event.index);
        break;
      case "message_delta":
        this.#finish(event.delta);
        this.#count(event.usage);
        break;
    }
  }

  /** Throws if the stream stopped short. */
  reply(): Gathered {
    if (!this.#end && this.#startedAt === undefined)
      throw new Error("The endpoint's answer was not a stream of the Messages API. Check its address.");
    if (!this.#end) throw new Error("The reply's stream ended early.");
    let brokenCall = false;
    const flaws: Reply["flaws"] = [];
    for (const [at, [index, block]] of [...this.#blocks].entries()) {
      if (!("input" in block)) continue;
      const read = callInput(this.#inputs.get(index), block.input);
      if (read && !this.#open.has(index)) block.input = read.input;
      else brokenCall = true;
      if (read?.flaw) flaws.push({ at, flaw: read.flaw });
    }
    return {
      content: [...this.#blocks.values()],
      ...this.#end,
      ...(flaws.length > 0 && { flaws }),
      brokenCall,
    };
  }

  #caches(usage: Usage): boolean {
    return this.#request.endpoint.cache !== undefined && !ignoresCache(usage);
  }

  #begin(index: number, block: ContentBlock): void {
    // llama.cpp starts a call with no input.
    const whole = block.type === "tool_use" ? { ...block, input: block.input ?? {} } : block;
    this.#blocks.set(index, whole as ContentBlockParam);
    if (block.type === "text") this.#listeners.onText?.(block.text ?? "");
    const use = useShownBy(whole as ContentBlockParam);
    if (!use) return;
    this.#webUses.push(use);
    this.#listeners.onWebResult?.(this.spent);
  }

  #close(index: number): void {
    this.#open.delete(index);
    const block = this.#blocks.get(index);
    if (block?.type === "thinking" && block.thinking.trim())
      this.#listeners.onThinking?.(block.thinking.trim());
  }

  #finish({ stop_reason, stop_details, container }: RawMessageDeltaEvent["delta"]): void {
    const details = [stop_details?.category, stop_details?.explanation].filter(Boolean).join(": ");
    this.#end = {
      stop: stop_reason ?? null,
      details: details || undefined,
      container: container?.id ?? this.#end?.container,
    };
  }

  #extend({ index, delta }: RawContentBlockDeltaEvent): void {
    const block = this.#blocks.get(index);
    if (!block) throw new Error("The reply's stream went on with a block that it had not begun.");
    if (delta.type === "input_json_delta") {
      this.#inputs.set(index, (this.#inputs.get(index) ?? "") + delta.partial_json);
      this.pieces.push(delta.partial_json);
    } else if (delta.type === "citations_delta") {
      if (block.type === "text") block.citations = [...(block.citations ?? []), delta.citation];
    } else if (delta.type === "signature_delta") {
      if (block.type === "thinking") block.signature = delta.signature;
    } else {
      // Text, thinking and kinds yet to come all carry more of the block's own fields.
      const { type, ...fields } = delta;
      const target = block as unknown as JsonObject;
      for (const [key, value] of Object.entries(fields)) {
        if (typeof value === "string") this.pieces.push(value);
        target[key] = typeof value === "string" ? `${target[key] ?? ""}${value}` : (value ?? target[key]);
      }
      if (delta.type === "text_delta") this.#listeners.onText?.(delta.text);
    }
  }

  #count(usage: object | undefined): void {
    // Some gateways end with zeros for all that they counted at the start.
    const blank = promptTokens(usageOf(usage ?? {})) === 0;
    const given = Object.entries(usage ?? {}).filter(
      ([, value]) => value !== null && !(blank && value === 0),
    );
    this.#reported = { ...this.#reported, ...Object.fromEntries(given) };
  }
}
