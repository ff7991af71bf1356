// A clock that can stand still, with one alarm.

export const DAY_MS = 86_400_000;

export class Clock {
  #since = performance.now();
  #elapsedMs = 0;
  #pauses = 0;
  #alarm: { atMs: number; ring(): void } | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** The time that it has run, less its pauses. */
  get elapsedMs(): number {
    return this.#elapsedMs + (this.#pauses === 0 ? performance.now() - this.#since : 0);
  }

  /** Until the alarm. */
  get leftMs(): number {
    return (this.#alarm?.atMs ?? Infinity) - this.elapsedMs;
  }

  /** `atMs` is a value of `elapsedMs`. It takes the place of any earlier alarm. */
  setAlarm(atMs: number, ring: () => void): void {
    this.#alarm = { atMs, ring };
    this.#arm();
  }

  stop(): void {
    this.#alarm = undefined;
    this.#arm();
  }

  pause(): void {
    this.#elapsedMs = this.elapsedMs;
    this.#pauses++;
    this.#arm();
  }

  resume(): void {
    if (--this.#pauses === 0) this.#since = performance.now();
    this.#arm();
  }

  async waiting<T>(wait: () => Promise<T>): Promise<T> {
    this.pause();
    try {
      return await wait();
    } finally {
      this.resume();
    }
  }

  #arm(): void {
    clearTimeout(this.#timer);
    if (this.#pauses === 0 && this.#alarm)
      this.#timer = setTimeout(this.#alarm.ring, Math.max(0, this.leftMs));
  }
}
