// Drawn sequences on real workers, with a PostgreSQL for each lane, since a sequence may restart it.
import { expect, onTestFinished, test } from "vitest";
import { playAll } from "../batch/model/play.ts";
import { folder } from "../support/folder.ts";
import { startPostgres, startTemporal } from "./servers.ts";

test("no sequence of kills, outages, edits, flags and prunes breaks a promise of a batch", async () => {
  const [temporal, ...databases] = await Promise.all([startTemporal(), ...[1, 2, 3].map(startPostgres)]);
  onTestFinished(() => Promise.all([temporal, ...databases].map((server) => server.stop())));
  const lanes = databases.map((postgres) => ({ postgres, temporal, home: folder() }));
  const tally = await playAll(9, lanes);
  console.log(tally);
  expect(tally.writes).toBeGreaterThan(0);
}, 1_200_000);
