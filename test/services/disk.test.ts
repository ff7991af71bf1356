// What a run keeps in PostgreSQL.
import { expect, onTestFinished, test } from "vitest";
import { postgresStore } from "../../src/index.ts";
import { readsOneText } from "../journal/stored-once.ts";
import { sql, startPostgres } from "./servers.ts";

test("equal results are stored once in PostgreSQL", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop().then(() => {}));
  const url = await postgres.database();
  await readsOneText(postgresStore(url));
  const [{ bytes }] = await sql(url, "SELECT sum(length(result)) AS bytes FROM toolhelm_results");
  expect(Math.round(bytes / 1e5)).toBe(10);
});
