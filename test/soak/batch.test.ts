import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { playAll } from "../batch/model/play.ts";

const lanes = Array.from({ length: availableParallelism() + 1 }, () => ({}));

// In parts, so that a long run shows how far it has come.
test.each(Array.from({ length: 20 }, (_, part) => 1 + 50 * part))(
  "of 1,000 sequences of kills, edits, flags and prunes, the 50 from seed %d break no promise of a batch",
  async (seed) => {
    const tally = await playAll(50, lanes, seed);
    console.log(seed, JSON.stringify(tally));
    expect(tally.writes).toBeGreaterThan(0);
  },
  1_800_000,
);
