// Time limits: the two clocks of a call, and bounded waits.
import { Clock } from "../platform/clock.ts";
import { NoReply, TimedOut } from "./link.ts";

/** Waits for `work`, but no longer than `ms`. */
export async function within(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  await Promise.race([work, late]).finally(() => clearTimeout(timer));
}

const ENDED = "The call has ended.";

/** Aborts its signal after too long a silence, after too long in all, or when the caller cancels. */
export class CallClock {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #idleSeconds: number;
  readonly #totalSeconds: number;
  readonly #caller: AbortSignal | undefined;
  readonly #clock = new Clock();

  constructor(idleSeconds: number, totalSeconds: number, caller?: AbortSignal) {
    this.#idleSeconds = idleSeconds;
    this.#totalSeconds = totalSeconds;
    this.#caller = caller;
    if (caller?.aborted) this.#cancel();
    caller?.addEventListener("abort", this.#cancel);
    this.touch();
  }

  /** The server has shown a sign of life. */
  touch(): void {
    if (this.signal.aborted) return;
    const [totalMs, idleMs] = [this.#totalSeconds * 1000, this.#clock.elapsedMs + this.#idleSeconds * 1000];
    const limit =
      totalMs <= idleMs
        ? `not finished after ${this.#totalSeconds} s (maxCallSeconds)`
        : `no answer or progress for ${this.#idleSeconds} s (timeoutSeconds)`;
    const expire = () => this.#controller.abort(new TimedOut(`The call timed out: ${limit}.`));
    this.#clock.setAlarm(Math.min(totalMs, idleMs), expire);
  }

  pause(): void {
    this.#clock.pause();
  }

  resume(): void {
    this.#clock.resume();
    this.touch();
  }

  /** Also ends whatever still waits on the call's behalf. */
  stop(): void {
    this.#controller.abort(ENDED);
    this.#clock.stop();
    this.#caller?.removeEventListener("abort", this.#cancel);
  }

  readonly #cancel = () => this.#controller.abort(new NoReply("The call was cancelled."));
}
