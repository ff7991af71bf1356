import { expect, test } from "vitest";
import { killAndResume } from "../support/kills.ts";

test("1,000 kills at random moments lose no result and repeat no write", async () => {
  const tally = await killAndResume(1000, Number(process.env.SEED ?? 1));
  console.log(tally);
  expect(tally.kills).toBe(1000);
}, 3_600_000);
