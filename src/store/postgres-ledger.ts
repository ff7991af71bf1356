// A batch's dollars in PostgreSQL, so that one limit holds over every worker, with or without the submitter.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import type { Ledger, Spending } from "./batches.ts";
import type { Database } from "./postgres-database.ts";

const POLL_MS = 50;

const OPEN = `
  INSERT INTO toolhelm_budgets AS b (batch, total) VALUES ($1, coalesce($2::float8, 'Infinity'))
  ON CONFLICT (batch) DO UPDATE SET total = coalesce($2, b.total) RETURNING total`;
const HOLD = "SELECT toolhelm_hold($1, $2, $3, $4) AS usd";
const SETTLE = `
  WITH hold AS (DELETE FROM toolhelm_holds WHERE id = $1 RETURNING batch)
  UPDATE toolhelm_budgets b SET spent = spent + $2 FROM hold WHERE b.batch = hold.batch`;
const READ = `
  SELECT spent AS "spentUsd", (
    SELECT coalesce(sum(usd), 0) FROM toolhelm_holds
    WHERE batch = $1 AND id NOT IN (SELECT id FROM toolhelm_live_holds)
  ) AS "lostUsd" FROM toolhelm_budgets WHERE batch = $1`;

export class Ledgers {
  readonly #database: Database;
  /** By batch. Of this process's runs that wait for money, only the first asks the database. */
  readonly #queues = new Map<string, LimitFunction>();

  constructor(database: Database) {
    this.#database = database;
  }

  async open(batch: string, limitUsd?: number): Promise<Ledger> {
    const database = this.#database;
    const [budget] = await database.query<{ total: number }>(OPEN, batch, limitUsd);
    const totalUsd = budget?.total ?? 0;
    const closed = new AbortController();
    let asking: Promise<unknown> = Promise.resolve();

    async function hold(id: string, runId: string, wantUsd: number): Promise<number> {
      for (; ; await sleep(POLL_MS)) {
        closed.signal.throwIfAborted();
        const answer = database.query<{ usd: number | null }>(HOLD, id, batch, runId, wantUsd);
        asking = answer.catch(() => {});
        const [row] = await answer;
        if (typeof row?.usd === "number") return row.usd;
      }
    }

    return {
      totalUsd,
      budgetFor: (runId) => {
        const holds: string[] = [];
        return {
          totalUsd,
          hold: async (wantUsd) => {
            const id = randomUUID();
            const usd = await this.#inTurn(batch, () => hold(id, runId, wantUsd));
            holds.push(id);
            return usd;
          },
          // If this is lost, the hold stays counted, and it is never less than the cost.
          settle: (_, costUsd) => database.inBackground(database.query(SETTLE, holds.shift(), costUsd)),
        };
      },
      read: async () => (await database.query<Spending>(READ, batch))[0] as Spending,
      async close() {
        closed.abort();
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
