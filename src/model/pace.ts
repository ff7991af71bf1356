// The queue in which one model's requests wait until its rate limits have room for them.
import type { Usage } from "../core/facts.ts";
import type { PromptSize } from "./model.ts";
import { Bucket, KINDS, type Kind, MINUTE_MS, type RateLimits } from "./rate-limits.ts";

/** The longest that requests wait for the first answer, which tells the limits. */
const SCOUT_MS = 2000;
/** The API may enforce 60 a minute as one a second, and only a 429 shows that. */
const EVEN = { forMs: 10 * MINUTE_MS, gap: 1.05, timerLagMs: 20 };
/** The weight of the latest reply in an average. */
const RECENT = 0.25;

/** A request's leave to go. */
export interface Ticket {
  /** The API has answered, with these headers. */
  answered(limits: RateLimits): void;
  /** The request is over, or will not be sent. Only the first call counts. */
  close(usage?: Usage): void;
}

interface Waiter {
  since: number;
  size: PromptSize;
  admit(ticket: Ticket): void;
}

export class Pace {
  readonly #buckets: Record<Kind, Bucket> = {
    requests: new Bucket(),
    "input-tokens": new Bucket(),
    "output-tokens": new Bucket(),
  };
  readonly #queue: Waiter[] = [];
  #timer: NodeJS.Timeout | undefined;
  /** Of a prompt's new tokens, the share that was no cache read and so counted. Runs share their first prompt. */
  readonly #counted = { first: 1, later: 1 };
  #replyTokens = 500;
  /** The output expected of the replies that are under way. */
  #streaming = 0;
  #issued = 0;
  #newestAnswered = 0;
  #scouts: boolean;
  // These are values of `performance.now()`, which a change of the date cannot move.
  #scoutUntil = 0;
  #evenUntil = 0;
  #nextAt = 0;
  #heldUntil = 0;

  /** If it `scouts`, the first request goes alone. */
  constructor(scouts = false) {
    this.#scouts = scouts;
  }

  /** What is left of the wait after a 429. */
  get heldMs(): number {
    return this.#heldUntil - performance.now();
  }

  hold(ms: number): void {
    this.#heldUntil = Math.max(this.#heldUntil, performance.now() + ms);
    this.#evenUntil = this.#heldUntil + EVEN.forMs;
  }

  /**
   * The run that began first goes first, so that it ends while its prompt is in the cache. Every run ends, so
   * each comes to the front. Undefined if the signal aborts first.
   */
  enter(size: PromptSize, since: number, signal: AbortSignal): Promise<Ticket | undefined> {
    return new Promise((resolve) => {
      if (signal.aborted) return resolve(undefined);
      const leave = () => {
        this.#queue.splice(this.#queue.indexOf(waiter), 1);
        resolve(undefined);
        this.#advance();
      };
      const admit = (ticket: Ticket) => {
        signal.removeEventListener("abort", leave);
        resolve(ticket);
      };
      const waiter = { since, size, admit };
      signal.addEventListener("abort", leave);
      this.#queue.splice(this.#queue.findLastIndex((other) => other.since <= since) + 1, 0, waiter);
      this.#advance();
    });
  }

  #advance(): void {
    clearTimeout(this.#timer);
    for (let [next] = this.#queue; next; [next] = this.#queue) {
      const waitMs = this.#waitFor(next.size);
      if (waitMs > 0) {
        this.#timer = setTimeout(() => this.#advance(), Math.ceil(waitMs));
        return;
      }
      this.#queue.shift();
      next.admit(this.#ticket(next.size));
    }
  }

  #waitFor(size: PromptSize): number {
    // No bucket needs so long. Such a wait is passed outside the queue, where a run's time limit ends it.
    if (this.heldMs > MINUTE_MS) return 0;
    const [now, cost] = [performance.now(), this.#costOf(size)];
    return Math.max(
      this.#scoutUntil - now,
      this.#buckets.requests.limit ? Math.max(this.heldMs, this.#nextAt - now) : 0,
      ...KINDS.map((kind) => this.#buckets[kind].waitMs(cost[kind])),
    );
  }

  #costOf(size: PromptSize): Record<Kind, number> {
    const input = newTokens(size) * this.#counted[turnOf(size)];
    return { requests: 1, "input-tokens": Math.ceil(input), "output-tokens": Math.ceil(this.#replyTokens) };
  }

  #ticket(size: PromptSize): Ticket {
    const [now, cost, number] = [performance.now(), this.#costOf(size), ++this.#issued];
    const { limit } = this.#buckets.requests;
    if (limit && now < this.#evenUntil)
      this.#nextAt = Math.max(this.#nextAt, now - EVEN.timerLagMs) + (EVEN.gap * MINUTE_MS) / limit;
    if (this.#scouts) [this.#scouts, this.#scoutUntil] = [false, now + SCOUT_MS];
    for (const kind of KINDS) this.#buckets[kind].take(cost[kind]);

    let stage: "sent" | "answered" | "closed" = "sent";
    const answered = (limits: RateLimits) => {
      if (stage !== "sent") return;
      stage = "answered";
      this.#scoutUntil = 0;
      this.#streaming += cost["output-tokens"];
      for (const kind of KINDS) {
        const [bucket, read] = [this.#buckets[kind], limits[kind]];
        bucket.unanswered -= cost[kind];
        // An answer that was overtaken tells of the past. Output counts as it is written: half is still to come.
        if (!read || number < this.#newestAnswered) continue;
        bucket.read(read, kind === "output-tokens" ? this.#streaming / 2 : 0);
        this.#newestAnswered = number;
      }
      this.#advance();
    };
    const close = (usage?: Usage) => {
      answered({});
      if (stage === "closed") return;
      stage = "closed";
      this.#streaming -= cost["output-tokens"];
      if (!usage) return;
      const share = (usage.input + usage.cacheWrite) / newTokens(size);
      // Above 1, the cache had lapsed or the estimate was low.
      this.#counted[turnOf(size)] += RECENT * (Math.min(share, 2) - this.#counted[turnOf(size)]);
      this.#replyTokens += RECENT * (usage.output - this.#replyTokens);
      this.#advance();
    };
    return { answered, close };
  }
}

const turnOf = ({ atLeast }: PromptSize) => (atLeast > 0 ? "later" : "first");
const newTokens = ({ likely, atLeast }: PromptSize) => Math.max(1, likely - atLeast);
