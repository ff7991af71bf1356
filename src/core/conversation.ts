// The messages that the model sees, built from the journal's facts. The pairing rules hold here by construction.
import type {
  ContentBlockParam,
  ToolResultBlockParam,
  ToolUseBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import { hostNote, type Message, passagesOf } from "./blocks.ts";
import {
  BY_RESUME,
  type Fact,
  type FactOf,
  type PendingCall,
  type Repair,
  type ReplyFact,
  type ResultFact,
} from "./facts.ts";
import { repaired } from "./repair.ts";
import { scriptMessage } from "./script.ts";
import { promptTokens, type State } from "./state.ts";
import { realName } from "./text.ts";
import { RUN_CODE } from "./undone.ts";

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
  /** Set if the round's one call is the user's own script. */
  script: FactOf<"script"> | undefined;
  /** The calls at which a script of this round was stopped for approval, also once they are decided. */
  waiting: PendingCall[] = [];
  /** By call id; calls that code made are here too. */
  records = new Map<string, CallRecord>();
  /** The API counted `tokens` up to message number `upTo`, of which `prompt` came before the last reply. */
  measured: { tokens: number; prompt: number; upTo: number } | undefined;
  /** The count of the first prompt since the last summary, which no summary can go far below. */
  baseTokens: number | undefined;
  /** The passages of the model's latest turn, over any cuts and pauses. */
  passages: string[] = [];
  /** The stop reason of the latest reply that was kept, if the turn goes on from it. */
  unfinished: "max_tokens" | "pause_turn" | undefined;
  #notes: string[] = [];
  #queued: Message[] = [];

  /** The round's calls that have no result yet. */
  get open(): { id: string; name: string; input: unknown; parent?: string }[] {
    const waiting = this.waiting.map((call) => ({
      id: call.id,
      name: realName(call),
      input: call.args,
      parent: call.parent,
    }));
    return [...waiting, ...this.calls].filter(({ id }) => !this.records.get(id)?.result);
  }

  add(fact: Fact, before: State, state: State): void {
    switch (fact.type) {
      case "user":
        this.#queued.push({ role: "user", content: fact.content });
        [this.passages, this.unfinished] = [[], undefined];
        break;
      case "script":
        this.calls = [{ type: "tool_use", id: fact.id, name: RUN_CODE, input: { code: fact.code } }];
        [this.script, this.passages] = [fact, []];
        break;
      case "note":
        this.#notes.push(fact.text);
        break;
      case "reply":
        this.#addReply(fact);
        if (before.midTurn && !state.midTurn && !fact.keep) this.#abandonTurn(before.serverCalls);
        break;
      case "decision":
      case "intent":
      case "result":
        this.records.set(fact.id, { ...this.records.get(fact.id), [fact.type]: fact });
        if (fact.type === "result") this.waiting.push(...(fact.pending ?? []));
        break;
      case "flags":
        for (const record of this.records.values())
          if (record.decision?.by === BY_RESUME && record.decision.choice !== "deny")
            record.decision = undefined;
        break;
      case "answer":
        if (this.script) this.#addScript(this.script);
        else this.#addResults();
        [this.calls, this.waiting, this.script] = [[], [], undefined];
        this.records.clear();
        break;
      case "repair":
        this.repair(fact);
        break;
      case "compaction":
        this.messages = [{ role: "user", content: fact.content }];
        [this.#queued, this.measured, this.baseTokens] = [[], undefined, undefined];
        break;
      case "endpoint":
        // Another endpoint counts in other tokens.
        this.measured = undefined;
        break;
    }
    if (state.next === "calls" || state.midTurn) return;
    if (this.#notes.length > 0) this.messages.push({ role: "user", content: [this.#takeNotes()] });
    this.messages.push(...this.#queued.splice(0));
  }

  repair(repair: Repair): void {
    [this.messages, this.measured] = [repaired(this.messages, repair), undefined];
  }

  #addReply({ content, usage, keep, note, stop }: ReplyFact): void {
    // With server tools the usage sums several passes over the prompt, so it is not its size.
    const exact = promptTokens(usage) > 0 && !content.some((block) => block.type === "server_tool_use");
    if (keep) {
      this.messages.push({ role: "assistant", content });
      this.calls = content.filter((block) => block.type === "tool_use");
    }
    if (exact) {
      const prompt = promptTokens(usage);
      this.measured = { tokens: prompt + (keep ? usage.output : 0), prompt, upTo: this.messages.length };
      this.baseTokens ??= prompt;
    }
    if (!this.unfinished) this.passages = [];
    if (keep) {
      const [first = "", ...rest] = passagesOf(content);
      const cut = this.unfinished === "max_tokens" ? (this.passages.pop() ?? "") : "";
      this.passages.push(...[cut + first, ...rest].filter(Boolean));
      this.unfinished =
        stop === "max_tokens" || (stop === "pause_turn" && this.calls.length === 0) ? stop : undefined;
    }
    if (note) this.#notes.push(note);
  }

  /** The API takes no new message after half a turn, so that half is taken out. */
  #abandonTurn(serverCalls: string[]): void {
    const whole = this.messages.slice(0, this.messages.findLastIndex(({ role }) => role === "user") + 1);
    const isOpen = (block: ContentBlockParam) =>
      block.type === "server_tool_use" && serverCalls.includes(block.id);
    this.messages = whole.map((message) => ({
      ...message,
      content: message.content.filter((block) => !isOpen(block)),
    }));
    [this.measured, this.unfinished] = [undefined, undefined];
  }

  #resultOf(id: string): ResultFact {
    const result = this.records.get(id)?.result;
    if (!result) throw new Error(`Call ${id} is answered with no result on record.`);
    return result;
  }

  #addScript({ id, code }: FactOf<"script">): void {
    const result = this.#resultOf(id);
    this.messages.push(scriptMessage(code, result));
    if (result.status === "ok") this.passages = [result.output ?? ""];
  }

  #addResults(): void {
    const blocks = this.calls.map(({ id }) => {
      const result = this.#resultOf(id);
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
  }

  #takeNotes() {
    return { type: "text" as const, text: hostNote(this.#notes.splice(0).join("\n")) };
  }
}
