// The messages that the model sees, built from the journal's facts. The pairing rules hold here by construction.
import type {
  ContentBlockParam,
  ToolResultBlockParam,
  ToolUseBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import type { Fact, FactOf, ReplyFact, ResultFact } from "./facts.ts";
import { promptTokens, type State } from "./state.ts";

export interface Message {
  role: "user" | "assistant";
  content: ContentBlockParam[];
}

/** What is on record about a call of the present round. */
export interface CallRecord {
  decision?: FactOf<"decision">;
  intent?: FactOf<"intent">;
  result?: ResultFact;
}

export class Conversation {
  messages: Message[] = [];
  /** The calls of the latest reply, until they are answered. */
  calls: ToolUseBlockParam[] = [];
  /** By call id; calls that code made are here too. */
  records = new Map<string, CallRecord>();
  /** The API counted `tokens` in the prompt up to message number `upTo`. */
  measured: { tokens: number; upTo: number } | undefined;
  /** The text of the latest reply, joined to any cut text that it continues. */
  answer = "";
  #continues = false;
  #notes: string[] = [];
  #queued: Message[] = [];

  /** `state` already includes the fact. */
  add(fact: Fact, state: State): void {
    switch (fact.type) {
      case "user":
        this.#queued.push({ role: "user", content: fact.content });
        [this.answer, this.#continues] = ["", false];
        break;
      case "note":
        this.#notes.push(fact.text);
        break;
      case "reply":
        this.#addReply(fact);
        break;
      case "decision":
      case "intent":
      case "result":
        this.records.set(fact.id, { ...this.records.get(fact.id), [fact.type]: fact });
        break;
      case "answer":
        this.#addResults();
        break;
      case "repair":
        this.#repair(fact.drop);
        break;
      case "compaction":
        [this.messages, this.#queued, this.measured] = [
          [{ role: "user", content: fact.content }],
          [],
          undefined,
        ];
        break;
    }
    if (state.next === "calls" || state.midTurn) return;
    if (this.#notes.length > 0) this.messages.push({ role: "user", content: [this.#takeNotes()] });
    this.messages.push(...this.#queued.splice(0));
  }

  #addReply({ content, usage, keep, note, stop }: ReplyFact): void {
    // With server tools the usage sums several passes over the prompt, so it is not its size.
    const exact = promptTokens(usage) > 0 && !content.some((block) => block.type === "server_tool_use");
    if (keep) {
      this.messages.push({ role: "assistant", content });
      this.calls = content.filter((block) => block.type === "tool_use");
    }
    if (exact) {
      this.measured = { tokens: promptTokens(usage) + (keep ? usage.output : 0), upTo: this.messages.length };
    }
    this.answer = (this.#continues ? this.answer : "") + (keep ? textOf(content, "") : "");
    if (keep) this.#continues = stop === "max_tokens";
    if (note) this.#notes.push(note);
  }

  #addResults(): void {
    const blocks = this.calls.map(({ id }) => {
      const result = this.records.get(id)?.result;
      if (!result) throw new Error(`Call ${id} is answered with no result on record.`);
      const content = [...result.content];
      return {
        type: "tool_result",
        tool_use_id: id,
        content,
        ...(result.status !== "ok" && { is_error: true }),
      };
    }) satisfies ToolResultBlockParam[];
    // The API lets nothing stand beside a tool reference.
    const carrier = blocks.findLast((block) => block.content[0]?.type !== "tool_reference");
    if (carrier && this.#notes.length > 0) carrier.content.push(this.#takeNotes());
    this.messages.push({ role: "user", content: blocks });
    this.calls = [];
    this.records.clear();
  }

  #takeNotes() {
    return { type: "text" as const, text: hostNote(this.#notes.splice(0).join("\n")) };
  }

  /** The only edits to history, each made after the API has refused it as it stands. */
  #repair(drop: FactOf<"repair">["drop"]): void {
    // No thinking is bound to what follows the last reply.
    const unsent = this.messages.findLastIndex((message) => message.role === "assistant") + 1;
    this.messages = this.messages.map((message, i) => {
      if (drop === "thinking") return { ...message, content: message.content.filter((b) => !isThinking(b)) };
      return drop === "media" && i >= unsent
        ? { ...message, content: message.content.map(withoutMedia) }
        : message;
    });
  }
}

export function hostNote(text: string): string {
  return `[toolhelm] ${text}`;
}

export function isThinking(block: { type: string }): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

export function isMedia<Block extends { type: string }>(
  block: Block,
): block is Extract<Block, { type: "image" | "document" }> {
  return block.type === "image" || block.type === "document";
}

export function textOf(blocks: readonly { type: string; text?: string }[], separator = "\n"): string {
  return blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join(separator);
}

/** A message's blocks, with each tool result opened up. */
export function blocksOf(message: Message) {
  return message.content.flatMap((block): (ContentBlockParam | InResult)[] =>
    block.type === "tool_result" && Array.isArray(block.content) ? block.content : [block],
  );
}

type InResult = Exclude<ToolResultBlockParam["content"], string | undefined>[number];

function withoutMedia(block: ContentBlockParam): ContentBlockParam {
  const gap = {
    type: "text" as const,
    text: hostNote("An image or document is left out: the API could not read it."),
  };
  if (block.type !== "tool_result" || !Array.isArray(block.content)) return isMedia(block) ? gap : block;
  return { ...block, content: block.content.map((inner) => (isMedia(inner) ? gap : inner)) };
}
