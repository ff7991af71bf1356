// The agent loop. It runs as it is in a process, and as a Temporal workflow.
import type { Ending } from "./facts.ts";
import { overspent, reachedLimit } from "./guards.ts";
import { type Place, runInOrder } from "./lanes.ts";
import type { State } from "./state.ts";

export interface PlannedCall extends Place {
  id: string;
}

/**
 * What the loop asks for. Each step records what it did in the journal and is safe to run again.
 * A step that cannot go on, because it was interrupted or the API failed, says so in `state.next`.
 */
export interface Steps {
  /** Gets the model's reply, and judges it by its stop reason; or gets its word that all is done. */
  generate(): Promise<State>;
  /** Gets approval for the reply's calls, and lists those that have no result yet. */
  approve(): Promise<{ calls: PlannedCall[] } | { ending: Ending }>;
  /** Gives the call a result, whatever happens. */
  call(id: string): Promise<void>;
  /** Hands the model all the results, in one message and in the order asked. */
  answer(): Promise<State>;
  /** Replaces the conversation with a summary. */
  compact(): Promise<State>;
}

export async function loop(start: State, steps: Steps): Promise<Ending> {
  let state = start;
  while (typeof state.next === "string") {
    if (state.next === "calls") {
      // No guard stands here: a call that was asked for is always answered.
      const plan = await steps.approve();
      if ("ending" in plan) return plan.ending;
      await runInOrder(plan.calls, (call) => steps.call(call.id));
      state = await steps.answer();
      continue;
    }
    // A question on the model's answer is no new turn.
    const limit = state.next !== "confirm" && reachedLimit(state);
    if (limit) return limit;
    state = await (state.next === "compact" ? steps.compact() : steps.generate());
  }
  return (state.next.outcome === "done" && overspent(state)) || state.next;
}
