// A script that was killed or interrupted cannot be run again, since it would go on past where it stopped.
import type { Fact } from "../../core/facts.ts";
import { stringifyExact } from "../../core/json.ts";

/** Code that makes the calls which the script `id` made, with the ids that they had. */
export function codeForCallsOf(id: string, facts: Fact[]): string {
  const calls: string[] = [];
  for (const fact of facts) {
    if ((fact.type !== "intent" && fact.type !== "result") || fact.parent !== id) continue;
    if (fact.args) calls[Number(fact.id.slice(id.length + 1)) - 1] = stringifyExact([fact.tool, fact.args]);
  }
  // A gap is a call that was waiting its turn. It is answered from the journal, and only keeps the count.
  const lines = Array.from(
    calls,
    (call = '["", {}]') => `await call(...JSON.parse(${JSON.stringify(call)})).catch(() => {});`,
  );
  return lines.join("\n");
}
