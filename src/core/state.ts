// All that the loop knows of a run: a small JSON value, folded from the journal's facts.
import type { Ending, Fact, Limits, Next, Totals, Usage } from "./facts.ts";
import { NO_ROUNDS, type Rounds, withRound } from "./progress.ts";

export interface State {
  next: Next;
  limits: Limits;
  /** The part of the present allowance that is gone. */
  used: { turns: number; costUsd: number; activeMs: number };
  totals: Totals;
  rounds: Rounds;
  /** Replies in a row that neither called a tool nor finished. */
  setbacks: number;
  /** A user message is waiting for the model's turn to end. */
  queued: boolean;
  /** A server tool is at work, so the model's turn is not over. */
  midTurn: boolean;
  /** How the run last ended, until it is opened again. */
  ended?: Ending;
}

export const NO_USAGE: Usage = { input: 0, output: 0, cacheWrite: 0, cacheRead: 0, webSearches: 0 };
const ALLOWANCE = { used: { turns: 0, costUsd: 0, activeMs: 0 }, rounds: NO_ROUNDS, setbacks: 0 };

export const START: State = {
  ...ALLOWANCE,
  next: "ask",
  limits: { maxTurns: 0, maxCostUsd: 0, maxSeconds: 0, maxRepeats: 0 },
  totals: { turns: 0, calls: 0, costUsd: 0, activeMs: 0, usage: NO_USAGE },
  queued: false,
  midTurn: false,
};

export function promptTokens(usage: Usage): number {
  return usage.input + usage.cacheWrite + usage.cacheRead;
}

export function advance(before: State, fact: Fact): State {
  const state = counted(before, fact);
  switch (fact.type) {
    case "open": {
      // A reply that ended the run badly is asked for again; a finished run stays finished.
      const again = typeof state.next === "object" && state.next.outcome !== "done";
      return {
        ...state,
        ...(state.ended?.outcome === "limit" && ALLOWANCE),
        ...(again && { next: "ask", setbacks: 0 }),
        limits: fact.limits,
        ended: undefined,
      };
    }
    case "user": {
      const queued = state.next === "calls" || state.midTurn;
      return { ...state, ...ALLOWANCE, queued, next: state.next === "calls" ? "calls" : "ask" };
    }
    case "reply": {
      const midTurn = fact.keep ? fact.stop === "pause_turn" : state.midTurn;
      const queued = state.queued && (midTurn || fact.next === "calls");
      const next = state.queued && !queued ? "ask" : fact.next;
      return { ...state, next, midTurn, queued, setbacks: next === "calls" ? 0 : state.setbacks + 1 };
    }
    case "answer":
      return { ...state, next: "ask", queued: false, rounds: withRound(state.rounds, fact.digest) };
    case "compaction":
      return { ...state, next: "ask", queued: false, midTurn: false };
    case "end":
      return { ...state, ended: fact.ending };
    default:
      return state;
  }
}

function counted(state: State, fact: Fact): State {
  const { used, totals } = state;
  const turns = fact.type === "reply" ? 1 : 0;
  const costUsd = "costUsd" in fact ? fact.costUsd : 0;
  return {
    ...state,
    used: { turns: used.turns + turns, costUsd: used.costUsd + costUsd, activeMs: used.activeMs + fact.ms },
    totals: {
      turns: totals.turns + turns,
      calls: totals.calls + (fact.type === "result" ? 1 : 0),
      costUsd: totals.costUsd + costUsd,
      activeMs: totals.activeMs + fact.ms,
      usage: "usage" in fact ? sum(totals.usage, fact.usage) : totals.usage,
    },
  };
}

function sum(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    cacheRead: a.cacheRead + b.cacheRead,
    webSearches: a.webSearches + b.webSearches,
  };
}
