// A batch's record in PostgreSQL: its row in toolhelm_budgets, and toolhelm_attempts.
import type { Flags } from "../core/facts.ts";
import { type Attempt, type BatchRecord, isStopped, noBatch, type Spending, type Terms } from "./batches.ts";
import type { Database } from "./postgres-database.ts";

const PAGE = 5000;

const ATTEMPTS = `
  SELECT run, state, dry, wrote FROM toolhelm_attempts WHERE batch = $1 AND run > $2 ORDER BY run LIMIT ${PAGE}`;
// An attempt that is stopped also leaves the queue.
const PUT = `
  WITH given AS (SELECT * FROM unnest($2::text[], $3::text[], $4::boolean[]) AS g (run, state, dry)),
    withdrawn AS (DELETE FROM toolhelm_inbox WHERE run IN (SELECT run FROM given WHERE state IN ('replaced', 'withdrawn')))
  INSERT INTO toolhelm_attempts SELECT $1, run, state, dry FROM given
  ON CONFLICT (batch, run) DO UPDATE SET state = excluded.state, dry = excluded.dry`;
const QUEUED = "SELECT run, at, opening FROM toolhelm_inbox WHERE starts_with(run, $1)";
const CONFIGURE = `
  WITH queued AS (
    UPDATE toolhelm_inbox i SET opening = g.opening
    FROM unnest($4::text[], $5::integer[], $6::text[]) AS g (run, at, opening) WHERE i.run = g.run AND i.at = g.at
  )
  UPDATE toolhelm_budgets SET flags = $2, total = coalesce($3, total), ran_at = now() WHERE batch = $1`;
const SPENDING = `
  SELECT total AS "totalUsd", spent AS "spentUsd", lost + (
    SELECT coalesce(sum(usd), 0) FROM toolhelm_holds
    WHERE batch = $1 AND id NOT IN (SELECT id FROM toolhelm_live_holds)
  ) AS "lostUsd" FROM toolhelm_budgets WHERE batch = $1`;
const TERMS = `
  SELECT total, flags, ran_at::text AS revision, state, dry FROM toolhelm_budgets b
  LEFT JOIN toolhelm_attempts a ON a.batch = b.batch AND a.run = $2 WHERE b.batch = $1`;

interface AttemptRow extends Omit<Attempt, "dryRun"> {
  dry: boolean | null;
}

export function postgresBatch(database: Database, id: string, close: () => Promise<void>): BatchRecord {
  return {
    id,
    close,
    async *attempts() {
      for (let after: string | undefined = ""; after !== undefined; ) {
        const rows: AttemptRow[] = await database.query(ATTEMPTS, id, after);
        for (const { run, state, dry, wrote } of rows) yield { run, state, dryRun: dry ?? undefined, wrote };
        after = rows[PAGE - 1]?.run;
      }
    },
    async put(attempts) {
      for (let at = 0; at < attempts.length; at += PAGE) {
        const some = attempts.slice(at, at + PAGE);
        const columns = (["run", "state", "dryRun"] as const).map((key) => some.map((one) => one[key]));
        await database.query(PUT, id, ...columns);
      }
    },
    async configure(flags, totalUsd) {
      // A run that was queued by hand, or in format 1, has flags of its own, which these replace.
      const queued = await database.query<{ run: string; at: number; opening: string }>(QUEUED, id);
      const openings = queued.map(({ opening }) => {
        const { message, input, outputSchema, acceptChanges, dryRun } = JSON.parse(opening);
        return JSON.stringify({ message, input, outputSchema, acceptChanges, dryRun });
      });
      const [runs, lengths] = [queued.map(({ run }) => run), queued.map(({ at }) => at)];
      await database.query(CONFIGURE, id, JSON.stringify(flags), totalUsd, runs, lengths, openings);
    },
    async spending() {
      await database.flush();
      return (await database.query<Spending>(SPENDING, id))[0] as Spending;
    },
  };
}

export async function termsOf(
  database: Database,
  batch: string,
  run: string,
): Promise<Terms & { totalUsd: number }> {
  const [row] = await database.query<AttemptRow & { total: number; flags: string | null; revision: string }>(
    TERMS,
    batch,
    run,
  );
  if (!row) throw noBatch(run);
  const flags: Flags | undefined = JSON.parse(row.flags ?? "null") ?? undefined;
  return {
    flags,
    revision: row.revision,
    stopped: isStopped(row.state),
    dryRun: row.dry ?? undefined,
    totalUsd: row.total,
  };
}
