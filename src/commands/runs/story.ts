// A run as a person reads it: the journal's facts folded into messages, turns and calls.
import { textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { CallStatus, Ending, Fact, FactOf, NamedTool, Usage } from "../../core/facts.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { advance, START } from "../../core/state.ts";
import { realName } from "../../core/text.ts";
import { RUN_CODE } from "../../core/undone.ts";
import type { Store } from "../../store/store.ts";

export type Standing = Ending["outcome"] | "queued" | "running" | "killed";

export interface CallEntry {
  id: string;
  tool: string;
  args: JsonObject;
  status: CallStatus | "running" | "waiting";
  /** Who or what allowed it, or turned it down. */
  decision?: string;
  /** What it would have changed, when it was put to a person. */
  diff?: string;
  /** In active time since the run began. */
  startMs?: number;
  tookMs?: number;
  result?: string;
  /** `result` is only a preview of a stored result. */
  preview?: boolean;
  images?: { type: string; data: string }[];
  /** The calls that this one's code made. */
  calls: CallEntry[];
}

export interface Turn {
  type: "turn";
  number: number;
  model: string;
  text: string;
  thinking?: string;
  stop: string | null;
  /** False if the reply never entered the conversation. */
  kept: boolean;
  usage: Usage;
  costUsd: number;
  startMs: number;
  tookMs: number;
  calls: CallEntry[];
}

/** The user's own script, which is one call. */
export interface ScriptEntry {
  type: "script";
  calls: CallEntry[];
}

export interface Aside {
  type: "user" | "note" | "summary" | "spent" | "repair" | "stop";
  text: string;
  costUsd?: number;
}

export type Story = Awaited<ReturnType<typeof storyOf>>;

export async function standingOf(store: Store, id: string, last: Fact | undefined): Promise<Standing> {
  if (last?.type === "end") return last.ending.outcome;
  return (await store.isOpen(id)) ? "running" : "killed";
}

/** Of a damaged journal it gives what comes before the damage. */
export async function storyOf(store: Store, header: FactOf<"run">, queued = false) {
  const builder = new StoryBuilder();
  let last: Fact | undefined;
  let damage: string | undefined;
  try {
    for await (last of store.read(header.id)) builder.add(last);
  } catch (error) {
    if (!(error instanceof ToolhelmError)) throw error;
    damage = error.message;
  }
  const standing: Standing = queued ? "queued" : await standingOf(store, header.id, last);
  const outcome = damage ? ("damaged" as const) : standing;
  for (const call of builder.calls.values()) {
    if (call.status === "running" && outcome !== "running") call.status = "unknown";
    if (call.status === "not_started" && call.result === undefined && damage) call.status = "unknown";
  }
  const { turns, calls, costUsd, activeMs, usage } = builder.state.totals;
  return {
    runId: header.id,
    task: header.title,
    startedAt: new Date(header.at).toISOString(),
    config: header.config,
    outcome,
    reason: damage ?? (last?.type === "end" && "reason" in last.ending ? last.ending.reason : undefined),
    turns,
    calls,
    callsByStatus: builder.callsByStatus,
    missingServers: builder.missing.size > 0 ? [...builder.missing] : undefined,
    dryRun: builder.dryRun || undefined,
    costUsd: Number(costUsd.toFixed(8)),
    seconds: activeMs / 1000,
    usage,
    entries: builder.entries,
  };
}

export function turnsOf(story: Story): Turn[] {
  return story.entries.filter((entry) => entry.type === "turn");
}

/** Every call, with those that code made. */
export function callsOf(story: Story): CallEntry[] {
  const calls = story.entries.flatMap((entry) => ("calls" in entry ? entry.calls : []));
  return calls.flatMap((call) => [call, ...call.calls]);
}

class StoryBuilder {
  readonly entries: (Turn | ScriptEntry | Aside)[] = [];
  readonly calls = new Map<string, CallEntry>();
  state = START;
  dryRun = false;
  readonly missing = new Set<string>();
  readonly callsByStatus: Partial<Record<CallStatus, number>> = {};
  readonly #started: CallEntry[] = [];
  readonly #names = new Map<string, string>();

  add(fact: Fact): void {
    this.state = advance(this.state, fact);
    const nowMs = this.state.totals.activeMs;
    const aside = (type: Aside["type"], text: string, costUsd?: number) =>
      this.entries.push({ type, text, costUsd });
    switch (fact.type) {
      case "setup":
      case "tools":
        this.#name(fact.tools);
        break;
      case "missing":
        for (const name of fact.servers) this.missing.add(name);
        break;
      case "user":
        aside("user", wordsOf(fact.content));
        break;
      case "script": {
        const call = this.#call({ id: fact.id, tool: RUN_CODE, args: { code: fact.code } });
        this.entries.push({ type: "script", calls: [call] });
        break;
      }
      case "note":
        aside("note", fact.text);
        break;
      case "compaction":
        aside("summary", wordsOf(fact.content));
        break;
      case "spent":
        aside("spent", fact.on, fact.costUsd);
        break;
      case "confirmation":
        aside("spent", `Asked whether all of the task was done. It said ${fact.said}.`, fact.costUsd);
        break;
      case "repair":
        aside("repair", `Went on without ${fact.name ?? `the ${fact.drop}`}. ${fact.reason}`);
        break;
      case "reply":
        this.#addTurn(fact, nowMs);
        if (fact.note) aside("note", fact.note);
        break;
      case "open":
        this.dryRun = fact.flags.dryRun === true;
        // A call that an earlier process left in flight did not outlive it.
        for (const call of this.#started.splice(0)) if (call.status === "running") call.status = "unknown";
        break;
      case "decision":
        this.#call(fact).decision = `${fact.choice === "deny" ? "denied" : "allowed"}: ${fact.by}`;
        break;
      case "intent":
        this.#started.push(this.#call(fact));
        Object.assign(this.#call(fact), {
          status: "running",
          decision: `allowed: ${fact.by}`,
          startMs: nowMs,
        });
        break;
      case "result":
        this.#addResult(fact, nowMs);
        break;
      case "end":
        for (const { id, why, diff } of fact.ending.outcome === "paused" ? fact.ending.pending : [])
          Object.assign(this.calls.get(id) ?? {}, {
            status: "waiting",
            decision: `needs approval: ${why}`,
            diff,
          });
        if ("reason" in fact.ending) aside("stop", fact.ending.reason);
    }
  }

  #name(tools: NamedTool[]): void {
    for (const { name, source } of tools) if (source) this.#names.set(name, realName(source));
  }

  #addTurn(reply: FactOf<"reply">, nowMs: number): void {
    const { content, model, stop, keep, usage, costUsd, ms } = reply;
    const calls = content.flatMap((block) => {
      if (block.type !== "tool_use" && block.type !== "server_tool_use") return [];
      const tool = this.#names.get(block.name) ?? block.name;
      const args = isObject(block.input) ? block.input : {};
      // A dropped reply's ids may be used again.
      if (!keep) return { id: block.id, tool, args, status: "not_started" as const, calls: [] };
      const call = this.#call({ id: block.id, tool, args });
      if (block.type === "server_tool_use") call.decision = "run by the API";
      return call;
    });
    for (const block of content) {
      const call = "tool_use_id" in block && this.calls.get(block.tool_use_id);
      if (!call || !("content" in block)) continue;
      const failed = isObject(block.content) && "error_code" in block.content;
      call.status = failed ? "error" : "ok";
      call.result = JSON.stringify(block.content, (key, value) =>
        /^encrypted/.test(key) ? undefined : value,
      );
    }
    const thoughts = content.flatMap((block) => (block.type === "thinking" ? block.thinking : []));
    this.entries.push({
      type: "turn",
      number: this.state.totals.turns,
      model,
      text: textOf(content, ""),
      thinking: thoughts.join("\n").trim() || undefined,
      stop,
      kept: keep,
      usage,
      costUsd,
      startMs: nowMs - ms,
      tookMs: ms,
      calls,
    });
  }

  #addResult(fact: FactOf<"result">, nowMs: number): void {
    const call = this.#call(fact);
    call.status = fact.status;
    this.callsByStatus[fact.status] = (this.callsByStatus[fact.status] ?? 0) + 1;
    if (fact.by) call.decision = `${fact.status}: ${fact.by}`;
    call.startMs ??= Math.max(0, nowMs - fact.tookMs);
    call.tookMs = fact.tookMs;
    call.result = wordsOf(fact.content);
    call.preview = fact.stored;
    for (const waiting of fact.pending ?? []) this.#call({ ...waiting, tool: realName(waiting) });
    const images = fact.content.flatMap((block) =>
      block.type === "image" && block.source.type === "base64"
        ? { type: block.source.media_type, data: block.source.data }
        : [],
    );
    if (images.length > 0) call.images = images;
  }

  #call({ id, parent, tool, args }: { id: string; parent?: string; tool: string; args?: JsonObject }) {
    let call = this.calls.get(id);
    if (!call) {
      call = { id, tool, args: {}, status: "not_started", calls: [] };
      this.calls.set(id, call);
    }
    // A person's decision, which names no parent, may be the first that is known of a call.
    const siblings = parent ? this.calls.get(parent)?.calls : undefined;
    if (siblings && !siblings.includes(call)) siblings.push(call);
    return Object.assign(call, { tool, args: args ?? call.args });
  }
}

function wordsOf(blocks: readonly { type: string; text?: string; tool_name?: string }[]): string {
  return blocks
    .map((block) => block.text ?? (block.tool_name ? `Loaded ${block.tool_name}` : `(${block.type})`))
    .join("\n");
}
