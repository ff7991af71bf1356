// The API's rate limits, as its headers give them: three buckets, each of which fills evenly over a minute.

export const MINUTE_MS = 60_000;
/** Left in each bucket for whoever else draws on it, and for estimates that are wrong. */
const RESERVE = { share: 0.05, requests: 8, mostShare: 0.2 };
/** A request that no header shows yet counts this many times, since other processes see the same room. */
const CROWD = 3;

/** Token counts are rounded to the nearest thousand. */
const ROUNDING = { requests: 0, "input-tokens": 500, "output-tokens": 500 };
export type Kind = keyof typeof ROUNDING;
export const KINDS = Object.keys(ROUNDING) as Kind[];

export type RateLimits = Partial<Record<Kind, { limit: number; remaining: number }>>;

/** The `-reset` headers are dates, so they would need two clocks to agree. The limit gives the same rate. */
export function rateLimitsIn(headers: Pick<Headers, "get"> | undefined): RateLimits {
  const limits: RateLimits = {};
  for (const kind of KINDS) {
    const read = (name: string) => Number(headers?.get(`anthropic-ratelimit-${kind}-${name}`) || Number.NaN);
    const [limit, remaining] = [read("limit"), read("remaining")];
    if (limit >= 1 && Number.isFinite(limit + remaining))
      limits[kind] = { limit, remaining: Math.max(0, remaining - ROUNDING[kind]) };
  }
  return limits;
}

/** What is thought to be in one of the API's buckets. Until a header has told of it, it holds nothing back. */
export class Bucket {
  limit: number | undefined;
  /** The cost of the requests that the API has yet to answer. */
  unanswered = 0;
  #level = 0;
  #at = 0;

  /** `owed` is what replies under way will still take. */
  read({ limit, remaining }: NonNullable<RateLimits[Kind]>, owed: number): void {
    this.limit = limit;
    this.#set(remaining - this.unanswered - owed);
  }

  take(cost: number): void {
    this.#set(this.#now() - cost);
    this.unanswered += cost;
  }

  /** Never over two minutes, since a full bucket lets anything through. */
  waitMs(cost: number): number {
    const { limit } = this;
    if (!limit) return 0;
    const reserve = Math.min(RESERVE.share * limit + RESERVE.requests * cost, RESERVE.mostShare * limit);
    const needed = Math.min(limit, reserve + cost + (CROWD - 1) * this.unanswered);
    return ((needed - this.#now()) / limit) * MINUTE_MS;
  }

  #now(): number {
    const { limit = 0 } = this;
    return Math.min(limit, this.#level + ((performance.now() - this.#at) * limit) / MINUTE_MS);
  }

  #set(level: number): void {
    [this.#level, this.#at] = [Math.max(level, -(this.limit ?? 0)), performance.now()];
  }
}
