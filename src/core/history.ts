// A run as far as its journal goes. A live run and a resumed one are folded by the same code.

import type { ContentBlockParam, ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import { Conversation } from "./conversation.ts";
import type { RunResult } from "./events.ts";
import {
  BY_RESUME,
  type Discovered,
  type Ending,
  type Fact,
  type FactOf,
  type Flags,
  type Guard,
  type NamedTool,
  type PendingCall,
  type ReplyFact,
  type Setup,
  type Targets,
} from "./facts.ts";
import type { JsonObject } from "./json.ts";
import { parseExact } from "./json-text.ts";
import { type Script, scriptAfter } from "./script.ts";
import { NOTHING_SEEN, seenAfter } from "./seen.ts";
import { ServerSessions } from "./server-sessions.ts";
import { advance, isRenewed, START, type State } from "./state.ts";
import { realName, unfenced } from "./text.ts";
import { Undone } from "./undone.ts";

export class History {
  length = 0;
  state: State = START;
  header: FactOf<"run"> | undefined;
  flags: Flags = {};
  outputSchema: JsonObject | undefined;
  /** Servers that a session brought, for which the agent's own must never stand in. */
  readonly broughtServers = new Set<string>();
  guards: Guard[] = [];
  targets: Targets | undefined;
  discovered: Discovered = {};
  seen = NOTHING_SEEN;
  setup: Setup | undefined;
  lastReply: ReplyFact | undefined;
  /** When the latest request began. */
  sentAt = 0;
  /** The user's own, for as long as the task is in its hands. */
  script: Script | undefined;
  hadScript = false;
  /** Where the API runs the model's code, and keeps its files. */
  container: string | undefined;
  /** The user's first message, and the latest if there was another. */
  asked: ContentBlockParam[][] = [];
  readonly conversation = new Conversation();
  readonly sessions = new ServerSessions();
  /** By the model's name for each. */
  readonly tools = new Map<string, NamedTool>();
  /** The request's `tools`. It is replaced, never changed, so that its JSON can be kept. */
  definitions: ToolUnion[] = [];
  /** By real name: the definition that the run met first, or that a person has since allowed for the run. */
  readonly accepted = new Map<string, { hash: string; allowed: boolean; always?: boolean }>();
  /** By real name, the servers' tools that the work on the latest message has called. */
  readonly usedTools = new Set<string>();
  /** The tools of which the model has asked to read a stored result at length. */
  readonly readAtLength = new Set<string>();
  /** By call id, the tool of each stored result. */
  readonly #stored = new Map<string, string>();
  /** Also of the calls that scripts made, or were stopped at. */
  readonly callIds = new Set<string>();
  readonly failedIds = new Set<string>();
  /** By SHA-256, the key of each stored text. */
  readonly kept = new Map<string, string>();
  /** The calls that a person was last shown, until their round is answered. */
  pending: PendingCall[] = [];
  readonly skipped: NonNullable<RunResult["skipped"]> = [];
  /** What the dry run had skipped, if the latest opening ended one. */
  #listed: History["skipped"] = [];
  undone = new Undone();
  /** By address, the title of each web page that the replies to the latest message cite. */
  readonly sources = new Map<string, string | null>();
  readonly missingServers = new Set<string>();
  readonly #callsByStatus: RunResult["callsByStatus"] = {};
  /** Tools that the API refused. */
  readonly withdrawn = new Set<string>();
  /** Parameters that the API refused. */
  readonly refused = new Set<string>();

  add(fact: Fact): void {
    this.length++;
    const before = this.state;
    this.state = advance(before, fact);
    this.conversation.add(fact, before, this.state);
    this.sessions.add(fact);
    this.script = scriptAfter(this.script, fact);
    if ("usage" in fact) this.seen = seenAfter(this.seen, fact.usage);
    switch (fact.type) {
      case "run":
        [this.header, this.outputSchema] = [fact, fact.outputSchema];
        break;
      case "open":
        // Another model may take what this one refused.
        if (fact.flags.model !== this.flags.model) this.refused.clear();
        this.#listed = fact.flags.dryRun ? [] : this.skipped.splice(0);
        if (["incomplete", "limit"].includes(before.ended?.outcome ?? "")) this.undone.resume();
        if (isRenewed(before)) this.undone.nearing = undefined;
        [this.flags, this.guards] = [fact.flags, fact.guards ?? []];
        if (fact.outputSchema !== undefined) this.outputSchema = fact.outputSchema ?? undefined;
        this.targets = fact.targets ?? this.targets;
        for (const name of fact.servers ?? []) this.broughtServers.add(name);
        break;
      case "flags":
        if (fact.flags.model !== this.flags.model) this.refused.clear();
        this.flags = fact.flags;
        break;
      case "endpoint":
        this.discovered = fact.found;
        break;
      case "user":
        this.asked = [...this.asked.slice(0, 1), fact.content];
        // With a message of the user's own beside the host's, other calls may be wanted than were listed.
        this.undone = new Undone(this.#listed, fact.content.length === 1);
        this.sources.clear();
        this.usedTools.clear();
        break;
      case "script":
        this.callIds.add(fact.id);
        this.hadScript = true;
        this.undone = new Undone();
        break;
      case "missing":
        for (const name of fact.servers) this.missingServers.add(name);
        break;
      case "setup":
        this.setup = fact;
        this.#addTools(fact.tools);
        break;
      case "tools":
        this.#addTools(fact.tools.filter((tool) => !this.#redefined(tool)));
        break;
      case "reply":
        this.lastReply = fact;
        for (const block of fact.keep ? fact.content : [])
          for (const cited of (block.type === "text" && block.citations) || [])
            if ("url" in cited) this.sources.set(cited.url, cited.title);
        this.container = fact.container ?? this.container;
        for (const call of this.conversation.calls) this.callIds.add(call.id);
        break;
      case "request":
        this.sentAt = fact.at;
        break;
      case "note":
        this.undone.nearing = fact.nearing ?? this.undone.nearing;
        break;
      case "confirmation":
        if (fact.said === "yes") this.undone.confirm();
        break;
      case "decision":
        if (fact.choice === "run" || fact.choice === "always") {
          this.accepted.set(fact.tool, { hash: fact.hash, allowed: true, always: fact.choice === "always" });
        } else if (
          fact.choice === "once" &&
          fact.by === BY_RESUME &&
          this.accepted.get(fact.tool)?.hash !== fact.hash
        ) {
          this.accepted.set(fact.tool, { hash: fact.hash, allowed: false });
        }
        break;
      case "end":
        if (fact.ending.outcome === "paused") this.pending = fact.ending.pending;
        break;
      case "intent":
        if (!this.tools.has(fact.tool)) this.usedTools.add(fact.tool);
        break;
      case "answer":
        this.pending = [];
        this.undone.endRound();
        break;
      case "result":
        for (const { id } of [fact, ...(fact.pending ?? [])]) this.callIds.add(id);
        this.#callsByStatus[fact.status] = (this.#callsByStatus[fact.status] ?? 0) + 1;
        if (fact.id !== this.conversation.script?.id)
          this.undone.add(
            fact,
            fact.args ?? this.conversation.records.get(fact.id)?.intent?.args ?? {},
            this.tools.has(fact.tool) && !this.tools.get(fact.tool)?.source,
          );
        else if (fact.status !== "ok") this.undone.handOver(this.#writesCutOff(fact.id));
        for (const [hash, key] of Object.entries(fact.kept ?? {})) this.kept.set(hash, key);
        if (fact.stored && !fact.parent) this.#stored.set(fact.id, fact.tool);
        if (fact.long) this.readAtLength.add(this.#stored.get(String(fact.args?.id)) ?? "");
        if (fact.status !== "ok") this.failedIds.add(fact.id);
        if (fact.status === "skipped") this.skipped.push({ tool: fact.tool, args: fact.args ?? {} });
        break;
      case "repair":
        if (fact.name === undefined) break;
        if (fact.drop === "tool") {
          this.withdrawn.add(fact.name);
          this.definitions = this.definitions.filter((tool) => nameOf(tool) !== fact.name);
        } else if (fact.name === "container") this.container = undefined;
        else this.refused.add(fact.name);
        break;
    }
  }

  #writesCutOff(script: string): FactOf<"intent">[] {
    return [...this.conversation.records.values()].flatMap(({ intent, result }) =>
      intent?.parent === script && intent.undo !== "needless" && !result ? intent : [],
    );
  }

  /** A web tool with new caps takes the place of the old. Gives whether `tool` is one. */
  #redefined({ name, source, definition }: NamedTool): boolean {
    if (source || !definition?.type?.startsWith("web_") || !this.tools.has(name)) return false;
    this.definitions = this.definitions.map((known) => (nameOf(known) === name ? definition : known));
    this.conversation.repair({ drop: "thinking" });
    return true;
  }

  #addTools(tools: NamedTool[]): void {
    for (const tool of tools) {
      const known = this.tools.get(tool.name);
      this.tools.set(tool.name, known ? { ...known, gone: false, ...tool } : tool);
      if (!tool.source) continue;
      const id = realName(tool.source);
      if (!this.accepted.has(id)) this.accepted.set(id, { hash: tool.source.hash, allowed: false });
    }
    const added = definitionsOf(tools);
    this.definitions = this.definitions.length > 0 ? [...this.definitions, ...added] : added;
  }

  /** Whether the model's last reply was a whole answer, whatever has been made of it. */
  get answered(): boolean {
    const { lastReply: reply, conversation, state } = this;
    return typeof state.next === "object" && reply?.keep === true && !reply.note && !conversation.unfinished;
  }

  result(ending: Ending): RunResult {
    const { turns, calls, costUsd, activeMs, usage } = this.state.totals;
    // An answer that some call does not bear out is whole all the same.
    const { next } = this.state;
    // So is one that cost more than the limit.
    const whole = ending.outcome === "limit" && typeof next === "object" ? next : ending;
    const done = whole.outcome === "done" || ("cause" in whole && whole.cause === "call_not_made");
    const json = this.outputSchema !== undefined;
    const { passages } = this.conversation;
    const text = json ? unfenced(passages.at(-1) ?? "") : passages.join("\n\n");
    const partial =
      ending.outcome === "incomplete" ||
      this.state.next === "confirm" ||
      (ending.outcome === "limit" && this.answered);
    const answer = done || (partial && !json) ? text : "";
    return {
      runId: this.header?.id ?? "",
      ...ending,
      answer,
      ...(done && json && { output: parseExact(answer) }),
      ...(this.flags.dryRun && { dryRun: true, skipped: [...this.skipped] }),
      ...(answer &&
        this.sources.size > 0 && { sources: [...this.sources].map(([url, title]) => ({ url, title })) }),
      ...(this.missingServers.size > 0 && { missingServers: [...this.missingServers] }),
      turns,
      calls,
      callsByStatus: { ...this.#callsByStatus },
      costUsd: Number(costUsd.toFixed(8)),
      seconds: activeMs / 1000,
      usage,
    };
  }
}

const definitions = new WeakMap<NamedTool[], ToolUnion[]>();

/** The same list for the same `tools`, so that runs that share them share its JSON too. */
export function definitionsOf(tools: NamedTool[]): ToolUnion[] {
  const list = definitions.get(tools) ?? tools.flatMap((tool) => tool.definition ?? []);
  definitions.set(tools, list);
  return list;
}

export function isDeferred(tool: ToolUnion): tool is ToolUnion & { defer_loading: true } {
  return "defer_loading" in tool && tool.defer_loading === true;
}

export function nameOf(tool: ToolUnion): string {
  return "name" in tool ? tool.name : tool.type;
}
