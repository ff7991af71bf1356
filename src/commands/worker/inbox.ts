// A task and its flags wait here for a worker, so that they never pass through Temporal.

import type { Opening } from "../../runtime/options.ts";
import type { Database } from "../../store/postgres-database.ts";

/** `at` is the journal's length. Taking the opening in makes it longer, so that happens only once. */
export async function post(database: Database, runId: string, at: number, opening: Opening): Promise<void> {
  const sql = `INSERT INTO toolhelm_inbox VALUES ($1, $2, $3) ON CONFLICT (run) DO UPDATE SET at = $2, opening = $3`;
  await database.query(sql, runId, at, JSON.stringify(opening));
}

/** Marks a run as waiting for its next worker. It brings nothing new, and never replaces a later opening. */
export async function requeue(database: Database, runId: string, at: number): Promise<void> {
  const sql = `
    INSERT INTO toolhelm_inbox AS i VALUES ($1, $2, '{}')
    ON CONFLICT (run) DO UPDATE SET at = $2, opening = '{}' WHERE i.at < $2`;
  await database.query(sql, runId, at);
}

export async function waiting(database: Database, runId: string, at: number): Promise<Opening | undefined> {
  const sql = "SELECT opening FROM toolhelm_inbox WHERE run = $1 AND at = $2";
  const [row] = await database.query<{ opening: string }>(sql, runId, at);
  return row && JSON.parse(row.opening);
}

export async function discard(database: Database, runId: string, upTo: number): Promise<void> {
  await database.query("DELETE FROM toolhelm_inbox WHERE run = $1 AND at <= $2", runId, upTo);
}
