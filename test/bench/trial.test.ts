// The benchmark's jobs still run on toolhelm, and a wrong answer gives no figure. Needs no peer.
import { tmpdir } from "node:os";
import { expect, test } from "vitest";
import { generateCatalog } from "./catalogs.ts";
import { CONTESTANTS } from "./contestants.ts";
import { directJob, joinJob } from "./jobs.ts";
import { prepare, trial } from "./trial.ts";

const library = CONTESTANTS.find(({ name }) => name === "toolhelm-library");
const run = (job) => trial(prepare(tmpdir(), library, job));

test("the join job takes one script and the answer", async () => {
  expect((await run(joinJob(generateCatalog(60, 1)))).usage).toHaveLength(2);
});

test("a wrong answer fails the trial", async () => {
  const job = { ...directJob(generateCatalog(1, 1), 1, 1), answer: "Another." };
  await expect(run(job)).rejects.toThrow('it answered "Checked 1 records.", not "Another."');
});
