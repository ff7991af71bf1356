// The tables that runs live in. Facts are text and results bytes, since jsonb reorders keys and neither takes NUL.

/** The key of the advisory lock that a run's writer holds. */
export const lockKey = (id: string) => `hashtextextended('toolhelm ' || ${id}, 0)`;

export const HAS_SCHEMA = "SELECT to_regclass('toolhelm_attempts') IS NOT NULL AS ready";

/** It also brings an older set of tables up to date. Sent as one text, so it is one transaction. Processes that start together take turns. */
export const SCHEMA = `
SELECT pg_advisory_xact_lock(hashtextextended('toolhelm', 0));

CREATE TABLE IF NOT EXISTS toolhelm_runs (
  id text COLLATE "C" PRIMARY KEY,
  batch text,
  length integer NOT NULL DEFAULT 0,
  writer uuid NOT NULL
);
CREATE INDEX IF NOT EXISTS toolhelm_runs_by_batch ON toolhelm_runs (batch);

CREATE TABLE IF NOT EXISTS toolhelm_facts (
  run text COLLATE "C" REFERENCES toolhelm_runs ON DELETE CASCADE,
  n integer,
  fact text NOT NULL,
  PRIMARY KEY (run, n)
);
CREATE TABLE IF NOT EXISTS toolhelm_results (
  run text COLLATE "C" REFERENCES toolhelm_runs ON DELETE CASCADE,
  key text,
  result bytea NOT NULL,
  PRIMARY KEY (run, key)
);
CREATE TABLE IF NOT EXISTS toolhelm_records (
  key text COLLATE "C" PRIMARY KEY,
  value text NOT NULL
);
CREATE TABLE IF NOT EXISTS toolhelm_inbox (
  run text COLLATE "C" PRIMARY KEY,
  at integer NOT NULL,
  opening text NOT NULL
);
CREATE TABLE IF NOT EXISTS toolhelm_budgets (
  batch text PRIMARY KEY,
  total float8 NOT NULL,
  spent float8 NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS toolhelm_holds (
  id uuid PRIMARY KEY,
  batch text NOT NULL,
  run text COLLATE "C" NOT NULL,
  writer uuid,
  usd float8 NOT NULL
);

-- A batch's row holds its budget and its flags. These are the columns that format 1 lacks.
ALTER TABLE toolhelm_budgets
  ADD IF NOT EXISTS lost float8 NOT NULL DEFAULT 0,
  ADD IF NOT EXISTS flags text,
  ADD IF NOT EXISTS out_path text,
  ADD IF NOT EXISTS ran_at timestamptz NOT NULL DEFAULT now();
UPDATE toolhelm_budgets b SET ran_at = to_timestamp(substring(fact FROM '"at":([0-9]+)')::float8 / 1000)
  FROM toolhelm_facts
  WHERE flags IS NULL AND n = 0 AND run = (SELECT min(id) FROM toolhelm_runs WHERE batch = b.batch AND length > 0);
ALTER TABLE toolhelm_holds ADD IF NOT EXISTS unlocked_at timestamptz;

CREATE TABLE IF NOT EXISTS toolhelm_attempts (
  batch text REFERENCES toolhelm_budgets ON DELETE CASCADE,
  run text COLLATE "C",
  state text NOT NULL,
  dry boolean,
  wrote boolean NOT NULL DEFAULT false,
  PRIMARY KEY (batch, run)
);

CREATE OR REPLACE VIEW toolhelm_locks AS
  SELECT (classid::bigint << 32) | objid::bigint AS key FROM pg_locks
  WHERE locktype = 'advisory' AND objsubid = 1 AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database());

-- Any other hold is from a process that died, and stays counted at its full amount. A restart of the server frees
-- every lock, so a holder gets some time to take its own back.
CREATE OR REPLACE VIEW toolhelm_live_holds AS
  SELECT h.* FROM toolhelm_holds h JOIN toolhelm_runs r ON r.id = h.run AND r.writer = h.writer
  WHERE unlocked_at IS NULL OR greatest(unlocked_at, pg_postmaster_start_time()) > now() - interval '10s';

-- Budget.hold, for many processes. It gives null while the caller must wait.
CREATE OR REPLACE FUNCTION toolhelm_hold(hold uuid, of_batch text, of_run text, want float8)
RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE free float8; given float8;
BEGIN
  SELECT total - spent - lost INTO free FROM toolhelm_budgets WHERE batch = of_batch FOR NO KEY UPDATE;
  SELECT usd INTO given FROM toolhelm_holds WHERE id = hold;
  IF FOUND THEN RETURN given; END IF;
  SELECT greatest(0, free - coalesce(sum(usd), 0)) INTO free FROM toolhelm_holds WHERE batch = of_batch;
  IF free < want THEN
    UPDATE toolhelm_holds SET unlocked_at = CASE WHEN unlocked_at IS NULL THEN now() END
    WHERE batch = of_batch
      AND (unlocked_at IS NOT NULL) = (${lockKey("run")} = ANY (ARRAY(SELECT key FROM toolhelm_locks)));
    IF EXISTS (SELECT FROM toolhelm_live_holds WHERE batch = of_batch) THEN RETURN NULL; END IF;
  END IF;
  INSERT INTO toolhelm_holds
    VALUES (hold, of_batch, of_run, (SELECT writer FROM toolhelm_runs WHERE id = of_run), least(free, want));
  RETURN least(free, want);
END $$;
`;
