// All of a process's run locks, on one connection. They are free as soon as it dies, or soon after it hangs.
import pLimit from "p-limit";
import type pg from "pg";
import type { Database } from "./postgres-database.ts";
import { lockKey } from "./postgres-schema.ts";

const PING_MS = 1000;
/** The server drops a connection that has been silent this long. */
const SILENCE = "15s";

export class Locks {
  readonly #database: Database;
  /** PostgreSQL gives a connection the same lock twice, so this process's own are checked here. */
  readonly #held = new Set<string>();
  readonly #inTurn = pLimit(1);
  #client: pg.Client | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(database: Database) {
    this.#database = database;
  }

  /** False if someone has it. */
  take(id: string): Promise<boolean> {
    this.#timer ??= setInterval(() => this.#ping(), PING_MS).unref();
    return this.#database.patiently(() =>
      this.#using(async (client) => {
        if (this.#held.has(id)) return false;
        const { rows } = await client.query(`SELECT pg_try_advisory_lock(${lockKey("$1")}) AS taken`, [id]);
        if (rows[0].taken) this.#held.add(id);
        return rows[0].taken;
      }),
    );
  }

  /** If this fails the connection is dropped, which frees the lock too. */
  async release(id: string): Promise<void> {
    this.#held.delete(id);
    await this.#using((client) => client.query(`SELECT pg_advisory_unlock(${lockKey("$1")})`, [id])).catch(
      () => {},
    );
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#inTurn(() => this.#client?.end());
  }

  #ping(): void {
    if (this.#inTurn.activeCount === 0) this.#using((client) => client.query("SELECT")).catch(() => {});
  }

  #using<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    return this.#inTurn(async () => {
      try {
        return await work(this.#client ?? (await this.#connect()));
      } catch (error) {
        void this.#client?.end();
        this.#client = undefined;
        throw error;
      }
    });
  }

  /** Takes back what it held. If another process was quicker, the journal refuses this one's next write. */
  async #connect(): Promise<pg.Client> {
    const client = this.#database.client().on("error", () => {});
    this.#client = client;
    await client.connect();
    await client.query(`SET idle_session_timeout = '${SILENCE}'`);
    await client.query(`SELECT pg_try_advisory_lock(${lockKey("id")}) FROM unnest($1::text[]) id`, [
      [...this.#held],
    ]);
    return client;
  }
}
