// Why a replay ended before its journal did.
import type { Ending, Fact, Next } from "../../core/facts.ts";

/** Thrown from a step, since it must leave the loop without being one of the run's own endings. */
export class Stop extends Error {
  /** The journal's line. */
  readonly line: number;
  readonly diff: string | undefined;
  /** Set when the replay could not go on, as opposed to having found a difference. */
  readonly ending: Ending | undefined;

  constructor(at: Fact, message: string, { diff, ending }: { diff?: string; ending?: Ending } = {}) {
    super(message);
    [this.line, this.diff, this.ending] = [at.n + 1, diff, ending];
  }
}

const DEEDS = {
  ask: "ask the model",
  calls: "run the calls",
  confirm: "ask whether all is done",
  compact: "summarize the conversation",
};

/** What the loop does, in words that leave out each ending's reason, whose wording may change. */
export function deed(next: Next): string {
  if (typeof next === "string") return DEEDS[next];
  return `end the run (${next.outcome}${next.outcome === "limit" ? `: ${next.limit}` : ""})`;
}

/** `recorded` defaults to what the fact `at` shows the loop doing. */
export function otherwise(at: Fact, now: string, recorded = deedAt(at)): Stop {
  return new Stop(at, "The loop would now do otherwise.", {
    diff: `--- recorded\n+++ now\n-${recorded}\n+${now}`,
  });
}

function deedAt(fact: Fact): string {
  if (fact.type === "end") return deed(fact.ending);
  if (fact.type === "confirmation") return deed("confirm");
  if (fact.type === "compaction") return deed("compact");
  return deed(["decision", "intent", "result", "answer"].includes(fact.type) ? "calls" : "ask");
}
