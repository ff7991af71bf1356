// What stands between the model's answer and "done": calls that did not happen, or its own word that it failed.
import type { CallStatus, Ending, ResultFact } from "./facts.ts";
import { clip } from "./text.ts";

/** The host's tool with which the model says that it could not do the task. */
export const REPORT_FAILURE = "report_failure";

const WORDS: Partial<Record<CallStatus, string>> = {
  denied: "was denied",
  not_started: "never started",
  invalid: "was not a valid call",
  unknown: "has an unknown outcome",
};

/** Of the work on one message. */
export class Undone {
  /** The model's own reason. */
  reported: string | undefined;
  /** By tool, the calls that may have been meant to change something. */
  readonly #writes = new Map<string, CallStatus>();
  /** Those of the present round, which the model cannot have made up for yet. */
  readonly #latest = new Map<string, CallStatus>();
  /** The others, which matter only if no call at all reached a server. */
  readonly #reads = new Map<string, CallStatus>();
  #reached = false;

  add({ tool, status, readOnly, args }: ResultFact, isHosts: boolean): void {
    if (isHosts) {
      if (tool === REPORT_FAILURE && status === "ok") this.reported = String(args?.reason);
      if (status === "unknown") this.#latest.set(tool, status);
      if (status === "not_started") this.#reads.set(tool, status);
    } else if (status in WORDS) {
      (readOnly || status === "invalid" ? this.#reads : this.#latest).set(tool, status);
    } else {
      this.#reached = true;
      if (status === "error") return;
      this.#writes.delete(tool);
      // The model is told to check on an unknown outcome, which any tool may do.
      for (const [name, earlier] of this.#writes) if (earlier === "unknown") this.#writes.delete(name);
    }
  }

  endRound(): void {
    for (const [tool, status] of this.#latest) this.#writes.set(tool, status);
    this.#latest.clear();
  }

  /** How a run must end whose model has given its answer, if not as done. */
  get ending(): Ending | undefined {
    if (this.reported !== undefined) {
      const reason = `The model could not do the task: ${clip(this.reported, 2000)}`;
      return { outcome: "incomplete", cause: "reported_failure", reason };
    }
    const calls = [...this.#writes, ...(this.#reached ? [] : this.#reads)];
    if (calls.length === 0) return undefined;
    const words = calls.map(([tool, status]) => `${clip(tool, 100)} ${WORDS[status]}`).join("; ");
    return {
      outcome: "incomplete",
      cause: "call_not_made",
      reason: `Not all was done: ${clip(words, 2000)}.`,
    };
  }
}
