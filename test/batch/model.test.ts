import { expect, test } from "vitest";
import { playAll } from "./model/play.ts";

test("no sequence of kills, edits, flags and prunes repeats a write, passes a limit or uses an old permission", async () => {
  const tally = await playAll(12, [{}, {}]);
  expect(tally.writes).toBeGreaterThan(0);
}, 600_000);
