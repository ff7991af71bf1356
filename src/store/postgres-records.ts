// Approvals and logins in PostgreSQL.
import { untilTaken } from "../platform/lock.ts";
import type { Database } from "./postgres-database.ts";
import type { Locks } from "./postgres-locks.ts";
import type { Records } from "./records.ts";

const SET = "INSERT INTO toolhelm_records VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = $2";

export function postgresRecords(database: Database, locks: Locks): Records {
  return {
    get: async (key) =>
      (await database.query<{ value: string }>("SELECT value FROM toolhelm_records WHERE key = $1", key))[0]
        ?.value,
    set: async (key, value) => void (await database.query(SET, key, value)),
    delete: async (key) => void (await database.query("DELETE FROM toolhelm_records WHERE key = $1", key)),
    withLock(key, work) {
      // No run's id holds a space.
      const name = `record ${key}`;
      return untilTaken(
        key,
        async () => ((await locks.take(name)) ? () => locks.release(name) : undefined),
        work,
      );
    },
  };
}
