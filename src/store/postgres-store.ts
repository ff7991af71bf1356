// Runs in PostgreSQL, for any machine to read and to go on with.

import { randomUUID } from "node:crypto";
import pLimit from "p-limit";
import { ToolhelmError } from "../core/errors.ts";
import type { Fact, FactOf } from "../core/facts.ts";
import { firstLine } from "../core/text.ts";
import { digest } from "../platform/paths.ts";
import {
  type BatchRecord,
  type BatchStore,
  batchInUse,
  batchOf,
  type Membership,
  newBatchId,
  type QueuedRun,
  type StoredBatch,
} from "./batches.ts";
import { postgresBatch, termsOf } from "./postgres-batch.ts";
import { Database } from "./postgres-database.ts";
import { Ledgers } from "./postgres-ledger.ts";
import { Locks } from "./postgres-locks.ts";
import { postgresRecords } from "./postgres-records.ts";
import { lockKey } from "./postgres-schema.ts";
import type { Records } from "./records.ts";
import { factJson, inUse, type Journal, parseFact } from "./store.ts";

const FIRST_PAGE = 16;
const PAGE = 256;

const CLAIM = `
  INSERT INTO toolhelm_runs (id, writer, batch) VALUES ($1, $2, $3)
  ON CONFLICT (id) DO UPDATE SET writer = $2`;
// The fence: only the latest writer may append, and only at the journal's end.
const APPEND = `
  WITH run AS (
    UPDATE toolhelm_runs SET length = length + cardinality($4::text[])
    WHERE id = $1 AND writer = $2 AND length = $3 RETURNING id
  )
  INSERT INTO toolhelm_facts
  SELECT id, $3 + i - 1, fact FROM run, unnest($4::text[]) WITH ORDINALITY AS f (fact, i) RETURNING n`;
const ALREADY_APPENDED = `
  SELECT FROM toolhelm_runs r JOIN toolhelm_facts f ON f.run = r.id
  WHERE id = $1 AND writer = $2 AND n = $3 AND fact = $4`;
const PUT_RESULT = `
  INSERT INTO toolhelm_results SELECT id, $3, $4 FROM toolhelm_runs WHERE id = $1 AND writer = $2 FOR SHARE
  ON CONFLICT (run, key) DO UPDATE SET result = excluded.result RETURNING key`;
const ENDS = `
  SELECT n, fact FROM toolhelm_runs r JOIN toolhelm_facts f ON f.run = r.id AND n IN (0, length - 1)
  WHERE id = $1 ORDER BY n`;
const BATCHES = `
  SELECT batch, (extract(epoch FROM ran_at) * 1000)::float8 AS at FROM toolhelm_budgets ORDER BY ran_at DESC`;
const UNFINISHED = `
  SELECT batch, out_path FROM toolhelm_budgets WHERE out_path IS DISTINCT FROM '' ORDER BY ran_at DESC`;
const WROTE = "UPDATE toolhelm_attempts SET wrote = true WHERE batch = $1 AND run = $2";
const REMOVE_BATCH = `
  WITH budget AS (DELETE FROM toolhelm_budgets WHERE batch = $1),
    holds AS (DELETE FROM toolhelm_holds WHERE batch = $1),
    inbox AS (DELETE FROM toolhelm_inbox WHERE starts_with(run, $1))
  DELETE FROM toolhelm_runs WHERE batch = $1`;
// An opening for a journal that has since grown was taken in, and only not yet cleared away.
const WAITING = `
  FROM toolhelm_inbox i LEFT JOIN toolhelm_runs r ON r.id = i.run WHERE i.at = coalesce(r.length, 0)`;

interface FactRow {
  n: number;
  fact: string;
}

export class PostgresStore implements BatchStore {
  readonly database: Database;
  readonly records: Records;
  readonly #locks: Locks;
  readonly #ledgers: Ledgers;

  static async connect(url: string): Promise<PostgresStore> {
    return new PostgresStore(await Database.connect(url));
  }

  private constructor(database: Database) {
    this.database = database;
    this.#locks = new Locks(database);
    this.records = postgresRecords(database, this.#locks);
    this.#ledgers = new Ledgers(database);
  }

  async open(id: string): Promise<Journal> {
    const { database } = this;
    if (!(await this.#locks.take(id))) throw inUse(id);
    const writer = randomUUID();
    await database.query(CLAIM, id, writer, batchOf(id)).catch(async (error) => {
      await this.#locks.release(id);
      throw error;
    });
    const inOrder = pLimit(1);
    let broken: unknown;
    /** `write` says whether the fence let it through. */
    const writing = (write: () => Promise<boolean>) =>
      inOrder(async () => {
        if (broken) throw broken;
        try {
          if (await write()) return;
          throw new ToolhelmError(
            "storage",
            `Another process has taken over run ${id}, so this one has let it go.`,
          );
        } catch (error) {
          broken = error;
          throw error;
        }
      });
    const finds = async (sql: string, ...values: unknown[]) =>
      (await database.query(sql, id, writer, ...values)).length > 0;
    return {
      facts: () => this.read(id),
      append(facts) {
        const [n, texts] = [facts[0]?.n, facts.map(factJson)];
        // A statement that was sent twice, because its answer was lost, finds its own work.
        return writing(
          async () =>
            n === undefined || (await finds(APPEND, n, texts)) || finds(ALREADY_APPENDED, n, texts[0]),
        );
      },
      putResult: (key, text) => writing(() => finds(PUT_RESULT, digest(key), Buffer.from(text))),
      close: async () => {
        await inOrder(() => database.flush());
        await this.#locks.release(id);
      },
    };
  }

  async *read(id: string, from = 0): AsyncIterable<Fact> {
    const sql = "SELECT n, fact FROM toolhelm_facts WHERE run = $1 AND n >= $2 ORDER BY n LIMIT $3";
    for (let n = from, size = FIRST_PAGE; ; size = PAGE) {
      const rows = await this.database.query<FactRow>(sql, id, n, size);
      for (const { fact } of rows) yield this.#parse(id, { fact, n: n++ });
      if (rows.length < size) return;
    }
  }

  async ends(id: string) {
    const [header, last = header] = (await this.database.query<FactRow>(ENDS, id)).map((row) =>
      this.#parse(id, row),
    );
    return last && { header: header as FactOf<"run">, last };
  }

  async getResult(id: string, key: string): Promise<string | undefined> {
    const sql = "SELECT result FROM toolhelm_results WHERE run = $1 AND key = $2";
    return (await this.database.query<{ result: Buffer }>(sql, id, digest(key)))[0]?.result.toString();
  }

  ids(): Promise<string[]> {
    return this.#ids("batch IS NULL");
  }

  idsIn(batch: string): Promise<string[]> {
    return this.#ids("batch = $1", batch);
  }

  batches(): Promise<StoredBatch[]> {
    return this.database.query<StoredBatch>(BATCHES);
  }

  async unfinished() {
    const rows = await this.database.query<{ batch: string; out_path: string | null }>(UNFINISHED);
    return rows.map(({ batch, out_path }) => ({ batch, out: out_path ?? undefined }));
  }

  async setOut(batch: string, out: string): Promise<void> {
    await this.database.query("UPDATE toolhelm_budgets SET out_path = $2 WHERE batch = $1", batch, out);
  }

  async queued(batch?: string): Promise<QueuedRun[]> {
    if (batch)
      return this.database.query<QueuedRun>(
        `SELECT run AS id, at ${WAITING} AND starts_with(run, $1)`,
        batch,
      );
    const rows = await this.database.query<{ run: string; at: number; opening: string }>(
      `SELECT run, at, opening ${WAITING} AND run !~ '^batch-[0-9a-f]{12}-' ORDER BY run DESC`,
    );
    return rows.map(({ run, at, opening }) => {
      const { message, submittedIn } = JSON.parse(opening);
      return { id: run, at, title: message && firstLine(message), submittedIn };
    });
  }

  async createBatch(): Promise<BatchRecord> {
    const batch = newBatchId();
    const sql = "INSERT INTO toolhelm_budgets (batch, total) VALUES ($1, 'Infinity') ON CONFLICT DO NOTHING";
    await this.database.query(sql, batch);
    return (await this.openBatch(batch)) as BatchRecord;
  }

  async openBatch(batch: string): Promise<BatchRecord | undefined> {
    if (!(await this.#locks.take(batch))) throw batchInUse(batch);
    const record = postgresBatch(this.database, batch, () => this.#locks.release(batch));
    if (await record.spending()) return record;
    await record.close();
    return undefined;
  }

  async joinBatch(id: string): Promise<Membership | undefined> {
    const batch = batchOf(id);
    if (!batch) return undefined;
    const share = this.#ledgers.shareOf(batch, id);
    const terms = async () => {
      const now = await termsOf(this.database, batch, id);
      share.budget.totalUsd = now.totalUsd;
      return now;
    };
    await terms();
    // One that is resumed by hand may end otherwise.
    const sql =
      "UPDATE toolhelm_attempts SET state = 'started' WHERE batch = $1 AND run = $2 AND state = 'done'";
    await this.database.query(sql, batch, id);
    let marked: Promise<unknown> | undefined;
    const willWrite = async () => {
      marked ??= this.database.query(WROTE, batch, id);
      await marked;
    };
    return { terms, willWrite, ...share };
  }

  async removeBatch(batch: string): Promise<void> {
    await this.database.query(REMOVE_BATCH, batch);
  }

  async isOpen(id: string): Promise<boolean> {
    return (
      (await this.database.query(`SELECT FROM toolhelm_locks WHERE key = ${lockKey("$1")}`, id)).length > 0
    );
  }

  async remove(id: string): Promise<void> {
    if (!(await this.#locks.take(id))) throw inUse(id);
    try {
      await this.database.query("DELETE FROM toolhelm_runs WHERE id = $1", id);
    } finally {
      await this.#locks.release(id);
    }
  }

  async close(): Promise<void> {
    await this.database.close();
    await this.#locks.close();
  }

  async #ids(where: string, ...values: unknown[]): Promise<string[]> {
    const sql = `SELECT id FROM toolhelm_runs WHERE ${where} AND length > 0 ORDER BY id DESC`;
    return (await this.database.query<{ id: string }>(sql, ...values)).map(({ id }) => id);
  }

  #parse(id: string, { fact, n }: FactRow): Fact {
    return parseFact(fact, `of run ${id} in ${this.database.name}`, n);
  }
}
