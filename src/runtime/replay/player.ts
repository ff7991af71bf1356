// Drives the real loop from a journal. The journal supplies what came from outside: replies, results and
// interruptions. Today's code decides everything else again, and must decide as the journal says.
import type { Ending, Fact, FactOf, Next } from "../../core/facts.ts";
import type { History } from "../../core/history.ts";
import { loop, type Steps } from "../../core/loop.ts";
import { startsOver } from "../../core/script.ts";
import type { State } from "../../core/state.ts";
import { checkCall, checkClosing, checkReply, checkScript, isImposed } from "./checks.ts";
import { deed, otherwise } from "./stop.ts";

/** A journal to play. */
export interface Tape {
  header: FactOf<"run">;
  facts: Fact[];
  /** The whole text of a stored result, if it is still there. */
  getResult(key: string): Promise<string | undefined>;
}

/** Told of each fact once it has been played. */
export type Watcher = (fact: Fact, history: History) => void;

const KILLED: Ending = {
  outcome: "interrupted",
  reason: "The journal stops here: the run was killed, or is still going.",
};
/** Facts that may come during any step, and do not say which it is. */
const INCIDENTAL = new Set([
  "endpoint",
  "setup",
  "tools",
  "flags",
  "missing",
  "note",
  "request",
  "spent",
  "user",
]);
const OF_CALLS = new Set(["decision", "intent", "result"]);

/** Each time that the run was opened, the loop ran once. Throws a Stop at the first difference. */
export async function play(facts: Fact[], history: History, see: Watcher): Promise<Ending> {
  const starts = facts.flatMap((fact, n) => (fact.type === "open" ? n : []));
  let ending = KILLED;
  for (const [i, start] of starts.entries()) {
    ending = await new RecordedSteps(facts.slice(i === 0 ? 0 : start, starts[i + 1]), history, see).play();
  }
  return ending;
}

class RecordedSteps implements Steps {
  readonly #facts: Fact[];
  readonly #history: History;
  readonly #see: Watcher;
  #at = 0;
  /** The present round's intents and results, by the call of the model's that they belong to. */
  #byCall = new Map<string, Fact[]>();

  constructor(facts: Fact[], history: History, see: Watcher) {
    [this.#facts, this.#history, this.#see] = [facts, history, see];
  }

  async play(): Promise<Ending> {
    this.#add(this.#take((fact) => fact.type === "run" || fact.type === "open"));
    this.#add(this.#take((fact) => fact.type === "flags"));
    // Answers to pending calls, and the results of calls that it overtook, come ahead of a new message.
    const message = this.#find((fact) => fact.type !== "decision" && fact.type !== "result");
    if (message?.type === "user") this.#add(this.#take((fact) => fact.n <= message.n));
    this.#add(this.#take((fact) => fact.type === "script"));

    const ending = await loop(this.#state(), this);
    this.#add(this.#take((fact) => INCIDENTAL.has(fact.type)));
    const next = this.#facts[this.#at];
    if (!next) return ending;
    if (next.type !== "end" || deed(next.ending) !== deed(ending)) throw otherwise(next, deed(ending));
    this.#add([next]);
    return next.ending;
  }

  async generate(): Promise<State> {
    const next = this.#find((fact) => !INCIDENTAL.has(fact.type));
    if (next?.type === "compaction") return this.#state("compact");
    this.#add(this.#take((fact) => fact !== next));
    if (this.#history.state.next === "confirm")
      return next?.type === "confirmation" ? this.#step(next) : this.#cutShort("confirm");
    const { script } = this.#history;
    if (script && startsOver(script) && next?.type === "script") return this.#step(next);
    if (next?.type !== "reply" && next?.type !== "repair") return this.#cutShort("ask");
    if (next.type === "reply") await checkReply(this.#history, next);
    return this.#step(next);
  }

  async compact(): Promise<State> {
    this.#add(this.#take((fact) => INCIDENTAL.has(fact.type)));
    const next = this.#facts[this.#at];
    return next?.type === "compaction" ? this.#step(next) : this.#cutShort("compact");
  }

  async approve() {
    const round = this.#take((fact) => INCIDENTAL.has(fact.type) || OF_CALLS.has(fact.type));
    this.#byCall = new Map(this.#history.conversation.open.map(({ id }) => [id, []]));
    const others: Fact[] = [];
    for (const fact of round) {
      const own = fact.type === "intent" || fact.type === "result";
      const list = own ? (this.#byCall.get(fact.id) ?? this.#byCall.get(fact.parent ?? "")) : others;
      if (list) list.push(fact);
      else if (own) throw otherwise(fact, "make no such call", `call ${fact.tool} as ${fact.id}`);
    }
    this.#add(others);
    return { calls: [...this.#byCall.keys()].map((id) => ({ id, lane: undefined, readOnly: false })) };
  }

  async call(id: string): Promise<void> {
    const facts = this.#byCall.get(id) ?? [];
    checkCall(this.#history, id, facts);
    this.#add(facts);
  }

  async answer(): Promise<State> {
    const next = this.#facts[this.#at];
    if (next?.type !== "answer") return this.#cutShort("calls");
    await checkScript(this.#history, next);
    checkClosing(this.#history, next, this.#facts[this.#at - 1], this.#facts[this.#at - 2]);
    return this.#step(next);
  }

  /** The journal does not go on with the step that the loop wants. That is right only if the run was stopped. */
  #cutShort(wanted: Extract<Next, string>): State {
    const next = this.#facts[this.#at];
    if (!next) return this.#state(KILLED);
    if (next.type === "end" && isImposed(this.#history, next, wanted)) return this.#state(next.ending);
    throw otherwise(next, deed(wanted));
  }

  /** As in a live run, a halt takes the place of the next request, ahead of any guard. */
  #state(next: Next = this.#history.state.next): State {
    const end = this.#facts[this.#at];
    const halted = (next === "ask" || next === "compact") && end?.type === "end" && this.#isHalt(end);
    return { ...this.#history.state, next: halted ? end.ending : next };
  }

  #isHalt(end: FactOf<"end">): boolean {
    const { ending } = end;
    const timed = ending.outcome === "limit" && ending.limit === "time";
    return (
      ending.outcome === "interrupted" ||
      end.stalledMs !== undefined ||
      (timed && isImposed(this.#history, end, "ask"))
    );
  }

  #step(fact: Fact): State {
    this.#at++;
    this.#add([fact]);
    return this.#state();
  }

  #find(test: (fact: Fact) => boolean): Fact | undefined {
    let at = this.#at;
    while (at < this.#facts.length && !test(this.#facts[at] as Fact)) at++;
    return this.#facts[at];
  }

  #take(test: (fact: Fact) => boolean): Fact[] {
    const from = this.#at;
    while (this.#at < this.#facts.length && test(this.#facts[this.#at] as Fact)) this.#at++;
    return this.#facts.slice(from, this.#at);
  }

  #add(facts: Fact[]): void {
    for (const fact of facts) {
      this.#history.add(fact);
      this.#see(fact, this.#history);
    }
  }
}
