// Decides when a request may go, and whether one that failed is tried again.
import { setTimeout as sleep } from "node:timers/promises";
import type { Ending } from "../../core/facts.ts";
import type { Failure, ModelRequest } from "../../model/model.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { Run } from "./run.ts";

export const ATTEMPTS = 6;
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 8000;
/** An overload passes by itself, though it may take minutes. */
const BUSY = { patienceMs: 600_000, longestWaitMs: 30_000 };
/** A 429 that names its wait is the API pacing us and no fault, so it counts for less. */
const PACED_ATTEMPT = 0.2;
/** A longer time in the queue is told of. */
const QUIET_MS = 3000;

export class Retries {
  readonly #run: Run;
  readonly #signal: AbortSignal;
  #attempts = 0;
  #faults = 0;
  #waitedMs = 0;

  constructor(run: Run, signal: AbortSignal) {
    [this.#run, this.#signal] = [run, signal];
  }

  /** Waits for room under the rate limits, which is off the clock, and for any run's 429 to pass. */
  async paced({ size }: ModelRequest): Promise<void> {
    const [run, signal] = [this.#run, this.#signal];
    const { pace } = run.parts.throttle.of(run.target.model);
    const tell = () => run.noticeOnce("Waiting for room under the API's rate limits.");
    // Those that a 429 has held queue again, or they would all go at once.
    do {
      run.ticket?.close();
      const notice = setTimeout(tell, QUIET_MS);
      run.ticket = await run.clock.waiting(() => pace.enter(size, run.openedAt, signal));
      clearTimeout(notice);
    } while (await this.#wasHeld());
  }

  async #wasHeld(): Promise<boolean> {
    const { parts, target, clock } = this.#run;
    const { pace, shared } = parts.throttle.of(target.model);
    for (let held = false; !this.#signal.aborted; held = true) {
      // Another process's wait may end sooner than it seems from here, so it is taken a piece at a time.
      const theirs = shared && (await unlessAborted(shared.leftMs(), this.#signal));
      if (theirs && theirs > 0) pace.hold(Math.min(theirs, FIRST_WAIT_MS));
      if (theirs && theirs > QUIET_MS && !held)
        this.#run.notice(`Another process met a 429, so requests wait ${Math.ceil(theirs / 1000)} s more.`);
      if (pace.heldMs <= 0) return held;
      await this.#wait(Math.min(pace.heldMs, clock.leftMs + 1000) + Math.random() * FIRST_WAIT_MS);
    }
    return false;
  }

  /** Gives the run's ending, or waits until it is time for another try. */
  async after(failure: Failure, onRetry?: () => void): Promise<Ending | undefined> {
    const { kind, message: reason, retryAfterMs } = failure;
    const { config, throttle } = this.#run.parts;
    if (kind === "credentials") return { outcome: "unauthorized", cause: failure.cause, reason };
    const busy = kind === "overloaded" || kind === "rate_limit";
    const cause = failure.cause ?? (busy ? kind : kind === "transient" ? "connection" : "bad_request");
    const failed: Ending = { outcome: "failed", cause, reason };
    if (!busy && kind !== "transient") return failed;

    const longest = busy ? BUSY.longestWaitMs : LONGEST_WAIT_MS;
    const backoffMs = Math.min(FIRST_WAIT_MS * 2 ** this.#attempts, longest) * (1 - Math.random() / 4);
    const waitMs = Math.round(retryAfterMs ?? backoffMs);
    this.#attempts += kind === "rate_limit" && retryAfterMs ? PACED_ATTEMPT : 1;
    if (!busy) this.#faults++;
    const exhausted =
      config.retry.attempts === undefined
        ? this.#faults >= ATTEMPTS || this.#waitedMs >= BUSY.patienceMs
        : this.#attempts >= config.retry.attempts;
    if (exhausted) return failed;

    if (kind === "rate_limit") {
      const { pace, shared } = throttle.of(this.#run.target.model);
      pace.hold(waitMs);
      void shared?.announce(waitMs);
    }
    onRetry?.();
    this.#run.emit({ type: "retry", reason, waitMs });
    // An endpoint that keeps asking for no wait at all must still run out of patience.
    this.#waitedMs += Math.max(waitMs, FIRST_WAIT_MS);
    await this.#wait(Math.min(waitMs, this.#run.clock.leftMs + 1000));
    return undefined;
  }

  #wait(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#signal }).catch(() => {});
  }
}
