// A run as a person would read it: all its messages and calls, also those that a summary has replaced.
import { passagesOf, textOf } from "../core/blocks.ts";
import type { CallStatus, Fact } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import { realName } from "../core/text.ts";

export type HistoryEntry =
  | { role: "user" | "assistant"; text: string }
  | {
      role: "tool";
      id: string;
      /** The run_code call that made this one. */
      parent?: string;
      tool: string;
      args: JsonObject;
      status: CallStatus | "pending";
      /** What the model saw, which for a large result is its preview. */
      text: string;
    };

export async function transcriptOf(facts: AsyncIterable<Fact>): Promise<HistoryEntry[]> {
  const entries: HistoryEntry[] = [];
  const started = new Map<string, JsonObject>();
  let pending = new Map<string, HistoryEntry>();
  for await (const fact of facts) {
    if (fact.type === "user") entries.push({ role: "user", text: textOf(fact.content) });
    if (fact.type === "reply" && fact.keep) {
      const text = passagesOf(fact.content).join("\n\n");
      if (text) entries.push({ role: "assistant", text });
    }
    if (fact.type === "intent") started.set(fact.id, fact.args);
    if (fact.type === "result") {
      const { id, parent, tool, status, args = started.get(id) ?? {} } = fact;
      entries.push({
        role: "tool",
        id,
        ...(parent && { parent }),
        tool,
        args,
        status,
        text: textOf(fact.content),
      });
      if (status === "ok" && fact.output) entries.push({ role: "assistant", text: fact.output });
      pending.delete(id);
    }
    if (fact.type === "end" && fact.ending.outcome === "paused") {
      const entryOf = (call: (typeof fact.ending.pending)[number]): HistoryEntry => ({
        role: "tool",
        id: call.id,
        ...(call.parent && { parent: call.parent }),
        tool: realName(call),
        args: call.args,
        status: "pending",
        text: "",
      });
      pending = new Map(fact.ending.pending.map((call) => [call.id, entryOf(call)]));
    }
  }
  return [...entries, ...pending.values()];
}
