// A journal of each released format must open in every later release. Never regenerate these fixtures.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";

test("a version 1 journal is shown, replayed and resumed", async () => {
  const fixture = join(import.meta.dirname, "fixtures/version-1.jsonl");
  const { id } = JSON.parse(readFileSync(fixture, "utf8").split("\n")[0]);
  // The fixture's thinking was signed by the stand-in, which checks that the history comes back as it was.
  const api = await standIn(["Still here."]);
  const { cli, state } = project({}, { api });
  cpSync(fixture, join(state, "runs", `${id}.jsonl`));
  const [shown, replayed] = await Promise.all([cli("show", id), cli("replay", id)]);
  expect(shown.stdout).toMatch(/files\.read.*run_code.*files\.write.*Copied\./s);
  expect(replayed).toMatchObject({ code: 0, stdout: "Copied.\n" });
  const resumed = await cli("resume", id, "Anything else?", "-c", "agent.config.json", "--json");
  expect(resumed.json).toMatchObject({ answer: "Still here.", turns: 5, calls: 4 });
  expect(JSON.stringify(api.requests[0].messages)).toMatch(
    /Copy a\.txt.*a\.txt says hello.*signature.*Copied\./,
  );
});
