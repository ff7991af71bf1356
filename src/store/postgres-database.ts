// A few connections to PostgreSQL, however many runs there are, and the patience to sit out a restart.
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { errorCode } from "../platform/files.ts";
import { resolveOptional } from "../platform/optional.ts";
import { HAS_SCHEMA, SCHEMA } from "./postgres-schema.ts";

const CONNECTIONS = 4;
const FIRST_WAIT_MS = 50;
const PATIENCE_MS = 60_000;
/** A longer outage is told of. */
const QUIET_MS = 2000;
/** Lost connections, shutdowns, too many connections, a failover's read-only moment, and lost races. */
const PASSING = /^(08|57P0|53300|25006|40001|40P01)/;

export class Database {
  /** The server and database, with no user or password. */
  readonly name: string;
  /** Told once of each outage, and of its end. */
  onNotice: ((text: string) => void) | undefined;
  readonly #pg: typeof pg;
  readonly #settings: pg.ClientConfig;
  readonly #pool: pg.Pool;
  readonly #background = new Set<Promise<unknown>>();
  #closed = false;
  #down = false;

  static async connect(url: string): Promise<Database> {
    const database = new Database(url);
    try {
      const { rows } = await database.#pool.query(HAS_SCHEMA);
      if (!rows[0].ready) await database.#pool.query(SCHEMA);
      return database;
    } catch (error) {
      await database.close();
      throw database.#failure(error, "Check its URL, and that the server is up.");
    }
  }

  private constructor(url: string) {
    this.#pg = createRequire(import.meta.url)(resolveOptional("pg", "PostgreSQL"));
    this.#settings = {
      connectionString: url,
      fallback_application_name: "toolhelm",
      connectionTimeoutMillis: 10_000,
      query_timeout: 30_000,
      keepAlive: true,
    };
    this.name = this.#nameOf(url);
    // The next query replaces a connection that died while idle.
    this.#pool = new this.#pg.Pool({ ...this.#settings, max: CONNECTIONS }).on("error", () => {});
  }

  /** It may be sent twice, so `sql` must be safe to repeat. */
  async query<Row extends pg.QueryResultRow>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.patiently(() => this.#pool.query<Row>(sql, values))).rows;
  }

  async patiently<T>(work: () => Promise<T>): Promise<T> {
    const since = performance.now();
    for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(2 * waitMs, 1000)) {
      try {
        const result = await work();
        // A read says nothing of a server that refuses writes, so only work that had failed counts.
        if (this.#down && waitMs > FIRST_WAIT_MS) {
          this.#down = false;
          this.onNotice?.(`PostgreSQL at ${this.name} is back.`);
        }
        return result;
      } catch (error) {
        const waitedMs = performance.now() - since;
        const passing = !(error instanceof this.#pg.DatabaseError) || PASSING.test(error.code ?? "");
        if (!passing || this.#closed || waitedMs > PATIENCE_MS)
          throw this.#failure(error, "What was recorded is safe: put that right, then go on with the run.");
        if (!this.#down && waitedMs > QUIET_MS) {
          this.#down = true;
          this.onNotice?.(this.#failure(error, "Trying again.").message);
        }
        await sleep(waitMs);
      }
    }
  }

  /** A connection of the caller's own, not yet connected. */
  client(): pg.Client {
    return new this.#pg.Client(this.#settings);
  }

  /** For work that nobody awaits and that is safe to lose. `flush` waits for it. */
  inBackground(work: Promise<unknown>): void {
    const done = work.catch(() => {}).finally(() => this.#background.delete(done));
    this.#background.add(done);
  }

  async flush(): Promise<void> {
    await Promise.all(this.#background);
  }

  async close(): Promise<void> {
    await this.flush();
    this.#closed = true;
    await this.#pool.end();
  }

  /** In a mistyped address a password can land in any part, so no part of one is repeated. */
  #nameOf(url: string): string {
    let cause = "";
    try {
      if (/^postgres(ql)?:\/\/([^/?#]*@)?[^@]*$/.test(url.replace(/\?[\w-]+=[^#]*$/, ""))) {
        const { host, port, database } = this.client();
        return `${host}:${port}/${database}`;
      }
    } catch (error) {
      if (errorCode(error) === "ENOENT") cause = " A certificate file that it names is missing.";
    }
    throw new ToolhelmError(
      "usage",
      `The database's address must look like postgres://USER:PASSWORD@HOST:5432/NAME, with any / ? # or % in the password percent-encoded.${cause}`,
    );
  }

  #failure(error: unknown, fix: string): ToolhelmError {
    // A name with several addresses fails with a code and no message.
    const cause = messageOf(error) || errorCode(error);
    return new ToolhelmError("storage", `Cannot use PostgreSQL at ${this.name} (${cause}). ${fix}`);
  }
}
