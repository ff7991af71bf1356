// Time limits: the two clocks of a call, and bounded waits.
import { NoReply } from "./link.ts";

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
  #deadline: number;
  #timer: NodeJS.Timeout | undefined;
  #pauses = 0;
  #pausedAt = 0;

  constructor(idleSeconds: number, totalSeconds: number, caller?: AbortSignal) {
    this.#idleSeconds = idleSeconds;
    this.#totalSeconds = totalSeconds;
    this.#caller = caller;
    this.#deadline = performance.now() + totalSeconds * 1000;
    if (caller?.aborted) this.#cancel();
    caller?.addEventListener("abort", this.#cancel);
    this.touch();
  }

  /** The server has shown a sign of life. */
  touch(): void {
    clearTimeout(this.#timer);
    if (this.#pauses > 0 || this.signal.aborted) return;
    const left = this.#deadline - performance.now();
    const idle = this.#idleSeconds * 1000;
    const limit =
      left <= idle
        ? `not finished after ${this.#totalSeconds} s (maxCallSeconds)`
        : `no answer or progress for ${this.#idleSeconds} s (timeoutSeconds)`;
    const expire = () => this.#controller.abort(new NoReply(`The call timed out: ${limit}.`));
    this.#timer = setTimeout(expire, Math.max(0, Math.min(left, idle)));
  }

  pause(): void {
    if (this.#pauses++ === 0) this.#pausedAt = performance.now();
    clearTimeout(this.#timer);
  }

  resume(): void {
    if (--this.#pauses === 0) this.#deadline += performance.now() - this.#pausedAt;
    this.touch();
  }

  /** Also ends whatever still waits on the call's behalf. */
  stop(): void {
    this.#controller.abort(ENDED);
    clearTimeout(this.#timer);
    this.#caller?.removeEventListener("abort", this.#cancel);
  }

  readonly #cancel = () => this.#controller.abort(new NoReply("The call was cancelled."));
}
