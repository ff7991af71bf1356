// Lets any number of runs share rounds of requests. A few work at a time, and the round goes when none can go on.
// A run that waits is closed, and opened again from its journal, unless a server of its own has to stay up.
import pLimit, { type LimitFunction } from "p-limit";
import { firstLine } from "../core/text.ts";
import { unlessAborted } from "../platform/abort.ts";
import type { Submissions } from "../store/submissions.ts";
import type { Sender } from "./sender.ts";
import { waitingText } from "./words.ts";

const CHECK_MS = 100;

/** An open run's place. A run that has one sends its requests by Message Batch. */
export interface Seat {
  /** Lets another run work meanwhile. */
  rest<T>(wait: Promise<T>): Promise<T>;
  /** The run is about to close, and is to be opened again once `wait` is over. */
  leave(wait: Promise<void>): void;
}

export interface Room {
  /** How many runs may work at once. */
  concurrency: number;
  /** How many may be open. */
  seats: number;
}

export class Rounds {
  readonly #seats: LimitFunction;
  readonly #working: LimitFunction;
  readonly #timer: NodeJS.Timeout;
  /** A signal's listeners are a list, so the runs of a round share one. */
  readonly #waits = new WeakMap<Promise<void>, Promise<void>>();

  /** `onWait` hears what is being waited for, whenever that changes. */
  constructor(submissions: Submissions, sender: Sender, room: Room, onWait: (text: string) => void) {
    [this.#seats, this.#working] = [pLimit(room.seats), pLimit(room.concurrency)];
    let told = "";
    const tell = (text: string) => {
      if (text !== told) onWait(text);
      told = text;
    };
    this.#timer = setInterval(() => {
      // A run that waits for money may be waiting for this very round to give some back.
      if (this.#working.activeCount > submissions.shortOfMoney) return tell(waitingText(submissions));
      sender.flush();
      const text = [
        waitingText(submissions),
        submissions.shortOfMoney > 0 && "More runs wait for room under the total limit.",
        this.#seats.pendingCount > 0 &&
          this.#working.activeCount === 0 &&
          `More runs wait for a place: only ${room.seats} can keep servers of their own up.`,
        sender.trouble && `Trying the API again: ${firstLine(sender.trouble)}`,
      ]
        .filter(Boolean)
        .join(" ");
      tell(text);
    }, CHECK_MS);
  }

  /** Resolves when the runs that are ready have all had their turn. */
  room(): Promise<void> {
    return this.#seats(() => this.#working(() => {}));
  }

  /** `open` starts the run or goes on with it. Undefined if the signal aborts while it is closed. */
  async carry<T>(open: (seat: Seat) => Promise<T>, signal: AbortSignal): Promise<T | undefined> {
    for (;;) {
      const { result, wait } = await this.#seats(() => this.#sit(open, signal));
      if (!wait) return result;
      if (!this.#waits.has(wait)) this.#waits.set(wait, unlessAborted(wait, signal));
      await this.#waits.get(wait);
    }
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  async #sit<T>(open: (seat: Seat) => Promise<T>, signal: AbortSignal) {
    const turn = () => new Promise<() => void>((begin) => void this.#working(() => new Promise<void>(begin)));
    let endTurn = await turn();
    let wait: Promise<void> | undefined;
    const seat: Seat = {
      async rest(waiting) {
        endTurn();
        try {
          return await waiting;
        } finally {
          endTurn = await turn();
        }
      },
      leave(until) {
        wait = until;
      },
    };
    try {
      const result = signal.aborted ? undefined : await open(seat);
      return wait ? { wait } : { result };
    } finally {
      endTurn();
    }
  }
}
