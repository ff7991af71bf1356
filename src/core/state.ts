// All that the loop knows of a run: a small JSON value, folded from the journal's facts.
import type { Ending, Fact, FactOf, Limits, Next, Totals, Usage } from "./facts.ts";
import { NO_ROUNDS, type Rounds, withRound } from "./progress.ts";
import { type Entry, submittedAfter } from "./submitted.ts";

export interface State {
  next: Next;
  limits: Limits;
  /** The part of the present allowance that is gone. */
  used: { turns: number; costUsd: number; activeMs: number; bytes: number };
  totals: Totals;
  rounds: Rounds;
  /** Replies in a row that neither called a tool nor finished. */
  setbacks: number;
  /** A user message is waiting for the model's turn to end. */
  queued: boolean;
  /** The model's turn is not over: it was paused, or a server tool is still at work. */
  midTurn: boolean;
  /** The ids of server tools' calls that have no result yet. */
  serverCalls: string[];
  /** A request that has been sent, and whose cost is not on record. */
  inFlight?: FactOf<"request">;
  /** Requests that went by Message Batch, which outlive the process. */
  submitted?: Entry[];
  /** How the run last ended, until it is opened again. */
  ended?: Ending;
}

export const NO_USAGE: Usage = { input: 0, output: 0, cacheWrite: 0, cacheRead: 0, webSearches: 0 };
const ALLOWANCE = { used: { turns: 0, costUsd: 0, activeMs: 0, bytes: 0 }, rounds: NO_ROUNDS, setbacks: 0 };

const TURN_OVER = { midTurn: false, serverCalls: [] };

export const START: State = {
  ...ALLOWANCE,
  next: "ask",
  limits: { maxTurns: 0, maxCostUsd: 0, maxSeconds: 0, maxRepeats: 0 },
  totals: { turns: 0, calls: 0, costUsd: 0, activeMs: 0, usage: NO_USAGE },
  queued: false,
  ...TURN_OVER,
};

export function promptTokens(usage: Usage): number {
  return usage.input + usage.cacheWrite + usage.cacheRead;
}

/** Whether opening the run gives it a new allowance. A budget that several runs share says nothing of its own. */
export function isRenewed({ ended }: State): boolean {
  return ended?.outcome === "limit" && ended.cause !== "shared_budget";
}

export function advance(before: State, fact: Fact): State {
  const state = counted(before, fact);
  switch (fact.type) {
    case "open": {
      // A finished run stays finished. Any other asks again, since its model or limits may be new.
      const again =
        state.next !== "calls" &&
        state.next !== "confirm" &&
        (typeof state.next === "string" || state.next.outcome !== "done");
      return {
        ...state,
        ...(isRenewed(state) && ALLOWANCE),
        ...(again && { next: "ask", setbacks: typeof state.next === "string" ? state.setbacks : 0 }),
        limits: fact.limits,
        ended: undefined,
      };
    }
    case "flags":
      return { ...state, limits: fact.limits };
    case "user": {
      const queued = state.next === "calls" || state.midTurn;
      return { ...state, ...ALLOWANCE, queued, next: state.next === "calls" ? "calls" : "ask" };
    }
    case "reply": {
      const turn = turnAfter(state, fact);
      const queued = state.queued && (turn.midTurn || fact.next === "calls");
      const next = state.queued && !queued ? "ask" : fact.next;
      return { ...state, ...turn, next, queued, setbacks: next === "calls" ? 0 : state.setbacks + 1 };
    }
    case "confirmation":
      return { ...state, next: fact.next };
    case "script":
      return { ...state, next: "calls" };
    case "answer": {
      const rounds = withRound(state.rounds, fact.digest);
      return { ...state, next: fact.next ?? "ask", queued: state.queued && state.midTurn, rounds };
    }
    case "compaction":
      return { ...state, ...TURN_OVER, next: "ask", queued: false };
    case "end": {
      const activeMs = Math.max(0, state.used.activeMs - (fact.stalledMs ?? 0));
      return { ...state, used: { ...state.used, activeMs }, ended: fact.ending };
    }
    default:
      return state;
  }
}

function turnAfter({ midTurn, serverCalls }: State, reply: FactOf<"reply">) {
  if (typeof reply.next === "object" && !(reply.keep && reply.stop === "pause_turn")) return TURN_OVER;
  if (!reply.keep) return { midTurn, serverCalls };
  const open = new Set(serverCalls);
  for (const block of reply.content) {
    if (block.type === "server_tool_use") open.add(block.id);
    else if ("tool_use_id" in block) open.delete(block.tool_use_id);
  }
  return {
    midTurn: open.size > 0 || (reply.next !== "calls" && reply.stop === "pause_turn"),
    serverCalls: [...open],
  };
}

/** A request whose process died was billed all the same, so the most that it can have cost is gone. */
function lostUsd({ inFlight }: State, fact: Fact): number {
  if (fact.type === "spent") return fact.lostUsd ?? 0;
  if (!inFlight || (fact.type !== "open" && fact.type !== "request")) return 0;
  return mostAfter(inFlight, Math.max(0, fact.at - inFlight.at));
}

/** The most that a request can have cost after running for `ms`. */
export function mostAfter(
  request: Pick<FactOf<"request">, "promptUsd" | "outputUsd" | "usdPerSecond">,
  ms: number,
): number {
  return request.promptUsd + Math.min(request.outputUsd, (ms / 1000) * request.usdPerSecond);
}

function counted(state: State, fact: Fact): State {
  const { used, totals } = state;
  const streamed = fact.type === "request" && !fact.batched;
  const turns = fact.type === "reply" ? 1 : 0;
  const costUsd = "costUsd" in fact ? fact.costUsd : 0;
  return {
    ...state,
    inFlight: streamed ? fact : fact.type === "open" || "costUsd" in fact ? undefined : state.inFlight,
    submitted: submittedAfter(state.submitted, fact, state.inFlight !== undefined),
    used: {
      turns: used.turns + turns,
      costUsd: used.costUsd + costUsd + lostUsd(state, fact),
      activeMs: used.activeMs + fact.ms,
      bytes: used.bytes + ((fact.type === "result" && fact.bytes) || 0),
    },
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
