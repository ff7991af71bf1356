// One dollar limit over many runs. Each request holds its worst case until its real cost is known.

/** What a run needs of a budget, which may be kept in another process. */
export type SharedBudget = Pick<Budget, "totalUsd" | "hold" | "settle">;

export class Budget {
  readonly totalUsd: number;
  spentUsd: number;
  #heldUsd = 0;
  #holders = 0;
  #waiting: { wantUsd: number; grant: (usd: number) => void }[] = [];

  constructor(totalUsd: number, spentUsd = 0) {
    this.totalUsd = totalUsd;
    this.spentUsd = spentUsd;
  }

  /** Gives `wantUsd` once that much is free, or all that is left once nobody else holds any. */
  hold(wantUsd: number): Promise<number> {
    return new Promise((grant) => {
      this.#waiting.push({ wantUsd, grant });
      this.#serve();
    });
  }

  /** How many wait to hold some. */
  get waiting(): number {
    return this.#waiting.length;
  }

  /** Holds what was granted before, to another holder or process. With no new `holders`, it adds to a hold. */
  claim(usd: number, holders = 1): void {
    this.#holders += holders;
    this.#heldUsd += usd;
  }

  /** `lostUsd` is the most that a request may have cost whose price is not known. */
  settle(heldUsd: number, costUsd: number, lostUsd = 0): void {
    this.#heldUsd = --this.#holders === 0 ? 0 : this.#heldUsd - heldUsd;
    this.spentUsd += costUsd + lostUsd;
    this.#serve();
  }

  #serve(): void {
    for (let first = this.#waiting[0]; first; first = this.#waiting[0]) {
      const freeUsd = Math.max(0, this.totalUsd - this.spentUsd - this.#heldUsd);
      if (freeUsd < first.wantUsd && this.#holders > 0) return;
      const usd = Math.min(freeUsd, first.wantUsd);
      this.#waiting.shift();
      this.#holders++;
      this.#heldUsd += usd;
      first.grant(usd);
    }
  }
}
