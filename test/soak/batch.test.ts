import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { playAll } from "../batch/model/play.ts";

test("1,000 sequences of kills, edits, flags and prunes break no promise of a batch", async () => {
  const lanes = Array.from({ length: availableParallelism() + 1 }, () => ({}));
  const tally = await playAll(1000, lanes);
  console.log(tally);
  expect(tally.writes).toBeGreaterThan(0);
}, 7_200_000);
