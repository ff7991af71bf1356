// A run's active time. It stands still while a person is being asked.

export class Clock {
  #since = performance.now();
  #unrecordedMs = 0;
  #waits = 0;
  #leftMs = Number.POSITIVE_INFINITY;
  #timer: NodeJS.Timeout | undefined;
  #onTimeUp: (() => void) | undefined;

  get leftMs(): number {
    this.#tick();
    return this.#leftMs;
  }

  setAlarm(inMs: number, onTimeUp: () => void): void {
    this.#tick();
    this.#leftMs = inMs - this.#unrecordedMs;
    this.#onTimeUp = onTimeUp;
    this.#arm();
  }

  /** The active time since the last call, in whole milliseconds. */
  take(): number {
    this.#tick();
    const ms = Math.floor(this.#unrecordedMs);
    this.#unrecordedMs -= ms;
    return ms;
  }

  async waiting<T>(wait: () => Promise<T>): Promise<T> {
    this.#tick();
    this.#waits++;
    this.#arm();
    try {
      return await wait();
    } finally {
      this.#tick();
      this.#waits--;
      this.#arm();
    }
  }

  stop(): void {
    this.#onTimeUp = undefined;
    this.#arm();
  }

  #tick(): void {
    const now = performance.now();
    if (this.#waits === 0) {
      this.#unrecordedMs += now - this.#since;
      this.#leftMs -= now - this.#since;
    }
    this.#since = now;
  }

  #arm(): void {
    clearTimeout(this.#timer);
    if (this.#waits === 0 && this.#onTimeUp)
      this.#timer = setTimeout(this.#onTimeUp, Math.max(0, this.#leftMs));
  }
}
