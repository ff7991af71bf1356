import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { DOLLAR_REPLY, gate, PATIENT, PRICED, taskOf } from "../batch/support.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { FILES, hello } from "./support.ts";

const EVAL = ["eval", "suite.json", "--json", "--concurrency", "1"];
const HALF = [...EVAL, "--batch-api"];

/** One case takes a round, and the other, which has two trials, takes two. */
async function setUp(options) {
  const script = (body, { turn }) => ({
    ...DOLLAR_REPLY,
    content:
      taskOf(body) === "moves" && turn === 0 ? use("files__move", { from: "a.txt", to: "b.txt" }) : "Hello.",
  });
  const moves = hello("moves", { trials: 2, expect: { files: { "a.txt": false, "b.txt": true } } });
  const suite = { fixture: "fixture", allow: "files.*", cases: [hello(), moves] };
  const [api, tmp] = [await standIn(script, options), folder()];
  const files = { "suite.json": suite, "fixture/a.txt": "alpha\n" };
  const here = project({ ...PRICED, mcpServers: FILES }, { api, files, env: { TMPDIR: tmp } });
  const leftovers = () =>
    [tmp, join(here.state, "evals")].filter(existsSync).flatMap((dir) => readdirSync(dir));
  return { ...here, api, leftovers, sizes: () => api.batches.map(({ count }) => count) };
}

test("all trials share rounds at half price, and nothing is left behind", async () => {
  const here = await setUp();
  const { code, json } = await here.cli(...HALF, "--max-total-cost", "3");
  expect([code, json.costUsd, here.sizes(), here.leftovers()]).toEqual([0, 2.5, [3, 2], []]);
  for (const flag of ["--record", "--replay"])
    expect(await here.cli(...HALF, flag)).toMatchObject({ code: 2, stderr: expect.stringContaining(flag) });
});

test.each([
  ["SIGKILL", "accept", HALF],
  ["SIGKILL", "poll", EVAL],
  ["SIGINT", "poll", HALF],
])(
  "after %s at the second round's %s, the eval goes on and pays for nothing twice",
  async (signal, stage, rerun) => {
    const held = gate(stage, 2);
    const here = await setUp(held);
    const first = here.start(HALF);
    await vi.waitFor(() => expect(held.reached).toBe(true), PATIENT);
    await vi.waitFor(() => expect(first.seen.stderr).toContain("Waiting for 2 requests"), PATIENT);
    first.child.kill(signal);
    expect((await first.done).stderr.includes("Still submitted")).toBe(signal === "SIGINT");
    held.open();
    const { code, json, stderr } = await here.cli(...rerun);
    expect([code, json.costUsd, here.api.requests.length, here.leftovers()]).toEqual([0, 2.5, 5, []]);
    expect(stderr).toContain("Going on with an eval that was stopped");
  },
);
