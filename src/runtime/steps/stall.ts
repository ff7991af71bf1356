// The time that a run loses to the API's faults. Running out of time that way says nothing of the agent.
import type { Cause, Ending, Limits } from "../../core/facts.ts";
import type { Failure } from "../../model/model.ts";

export class Stall {
  ms = 0;
  #failure: Failure | undefined;

  add(ms: number, failure?: Failure): void {
    this.ms += ms;
    if (failure && failure.kind !== "aborted") this.#failure = failure;
  }

  /** The time limit becomes a failure if the API took half of it. */
  judge(ending: Ending, { maxSeconds }: Limits): Ending {
    if (ending.outcome !== "limit" || ending.limit !== "time" || this.ms < maxSeconds * 500) return ending;
    const { kind, message = "It was silent, or other runs had met its rate limit." } = this.#failure ?? {};
    const cause: Cause = kind === "rate_limit" || kind === "overloaded" ? kind : "connection";
    const lost = `${(this.ms / 1000).toFixed(1)} of the run's ${maxSeconds} seconds`;
    return { outcome: "failed", cause, reason: `The API took ${lost} without answering. ${message}` };
  }
}
