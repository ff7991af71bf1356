// A batch's dollars in PostgreSQL, so that one limit holds over every worker, with or without the submitter.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import type { Membership } from "./batches.ts";
import type { Database } from "./postgres-database.ts";

const POLL_MS = 50;

const HOLD = "SELECT toolhelm_hold($1, $2, $3, $4) AS usd";
const SETTLE = `
  WITH hold AS (DELETE FROM toolhelm_holds WHERE id = $1 RETURNING batch)
  UPDATE toolhelm_budgets b SET spent = spent + $2, lost = lost + $3 FROM hold WHERE b.batch = hold.batch`;

export class Ledgers {
  readonly #database: Database;
  /** By batch. Of this process's runs that wait for money, only the first asks the database. */
  readonly #queues = new Map<string, LimitFunction>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** The caller keeps `totalUsd` up to date. It is for messages, and the database enforces its own. */
  shareOf(
    batch: string,
    runId: string,
  ): Pick<Membership, "budget" | "leave"> & { budget: { totalUsd: number } } {
    const database = this.#database;
    const left = new AbortController();
    const holds: string[] = [];
    let asking: Promise<unknown> = Promise.resolve();

    async function hold(wantUsd: number): Promise<number> {
      for (const id = randomUUID(); ; await sleep(POLL_MS)) {
        left.signal.throwIfAborted();
        const answer = database.query<{ usd: number | null }>(HOLD, id, batch, runId, wantUsd);
        asking = answer.catch(() => {});
        const [row] = await answer;
        if (typeof row?.usd !== "number") continue;
        holds.push(id);
        return row.usd;
      }
    }

    return {
      budget: {
        totalUsd: Infinity,
        hold: (wantUsd) => this.#inTurn(batch, () => hold(wantUsd)),
        // If this is lost, the hold stays counted, and it is never less than the cost.
        settle: (_, costUsd, lostUsd = 0) =>
          database.inBackground(database.query(SETTLE, holds.shift(), costUsd, lostUsd)),
      },
      async leave() {
        left.abort();
        // A run that was interrupted while it waited may be granted its hold yet, and then gives it back.
        await asking;
        await sleep(0);
        await database.flush();
      },
    };
  }

  #inTurn<T>(batch: string, work: () => Promise<T>): Promise<T> {
    const queue = this.#queues.get(batch) ?? pLimit(1);
    this.#queues.set(batch, queue);
    return queue(() => work().finally(() => queue.pendingCount === 0 && this.#queues.delete(batch)));
  }
}
