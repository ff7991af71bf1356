// What the runs of one account share, for each model: the queue for its rate limits, and the wait after a 429.
import { Pace } from "./pace.ts";

/** The wait after a 429, as other processes know it. Neither method rejects. */
export interface SharedWait {
  announce(ms: number): Promise<void>;
  leftMs(): Promise<number>;
}

export class Throttle {
  readonly #models = new Map<string, { pace: Pace; shared?: SharedWait }>();
  readonly #share: ((model: string) => SharedWait) | undefined;

  /** `share` is for one of several processes, which may be handed many runs before it has seen a header. */
  constructor(share?: (model: string) => SharedWait) {
    this.#share = share;
  }

  of(model: string) {
    const own = this.#models.get(model) ?? { pace: new Pace(!!this.#share), shared: this.#share?.(model) };
    this.#models.set(model, own);
    return own;
  }
}
