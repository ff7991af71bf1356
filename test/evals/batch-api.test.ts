import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { DOLLAR_REPLY, gate, PATIENT, PRICED, taskOf } from "../batch/support.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { evalProject, FILES, hello } from "./support.ts";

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
    [tmp, join(here.state, "evals")]
      .filter(existsSync)
      .flatMap((dir) => readdirSync(dir))
      .filter((name) => name !== "node-compile-cache");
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

describe("a stopped eval", () => {
  /** Killed while its one case waits for a reply, which is the prompt's mood. */
  async function stopped() {
    const script = ({ system }) => ({
      ...DOLLAR_REPLY,
      content: JSON.stringify(system).includes("Be rude") ? "Go away." : "Hello.",
    });
    const held = gate("poll");
    const [api, tmp] = [await standIn(script, held), folder()];
    const files = {
      "suite.json": { fixture: "fixture", cases: [hello()] },
      "fixture/a.txt": "alpha",
      "prompt.txt": "Be kind.",
    };
    const config = { ...PRICED, mcpServers: FILES, system: "${file:prompt.txt}" };
    const here = project(config, { api, files, env: { TMPDIR: tmp } });
    const first = here.start(HALF);
    await vi.waitFor(() => expect(held.reached).toBe(true), PATIENT);
    first.child.kill("SIGKILL");
    await first.done;
    held.open();
    return { ...here, api, tmp, write: (name, text) => writeFileSync(join(here.dir, name), text) };
  }

  test.each([
    ["prompt.txt", 1],
    ["fixture/a.txt", 0],
  ])("takes no reply from before %s was edited, and counts it", async (name, exitCode) => {
    const here = await stopped();
    here.write(name, "Be rude.");
    const { code, json, stderr } = await here.cli(...EVAL);
    expect([code, json.costUsd]).toEqual([exitCode, 1.5]);
    expect(stderr).toContain("Leaving out 1 earlier trial");
  });

  test("keeps its replies when a case is added, and is named by an eval of other cases", async () => {
    const here = await stopped();
    here.write("suite.json", JSON.stringify({ fixture: "fixture", cases: [hello("new"), hello()] }));
    expect((await here.cli(...EVAL, "--case", "new")).stderr).toContain("--case is not over");
    const { code, json } = await here.cli(...HALF);
    expect([code, json.costUsd, here.api.batches.map(({ count }) => count)]).toEqual([0, 1, [1, 1]]);
  });

  test("does not take its own report for a change to the fixture", async () => {
    const here = await stopped();
    here.write("fixture/report.xml", "");
    const { code, json } = await here.cli(...HALF, "--junit", "fixture/report.xml");
    expect([code, json.costUsd]).toEqual([0, 0.5]);
  });

  test("holds to the total limit when a flag is changed", async () => {
    const here = await stopped();
    const { code, json } = await here.cli(...HALF, "--timeout", "600", "--max-total-cost", "0.5");
    expect([code, json.costUsd, here.api.requests.length]).toEqual([4, 0.5, 1]);
  });

  test("reports all that it spent when its temporary folder was emptied", async () => {
    const here = await stopped();
    for (const name of readdirSync(here.tmp)) rmSync(join(here.tmp, name), { recursive: true });
    const { code, json, stderr } = await here.cli(...HALF);
    expect([code, json.costUsd, stderr.includes("Leaving out")]).toEqual([0, 1, false]);
    expect(stderr).toContain("temporary folder is gone");
  });

  test("judges the files as the run left them, though a command had changed them", async () => {
    const mark = join(folder(), "mark");
    const check = `const fs = require("node:fs");
      if (fs.existsSync("report.txt")) process.exit(1);
      fs.writeFileSync("report.txt", "");
      if (!fs.existsSync(process.argv[2])) {
        fs.writeFileSync(process.argv[2], "");
        setInterval(() => {}, 1000);
      }`;
    const command = [process.execPath, "./check.cjs", mark];
    const cases = [hello("reports", { expect: { files: { "report.txt": true }, command } })];
    const here = await evalProject({ cases }, undefined, { files: { "check.cjs": check } });
    const first = here.start(HALF);
    await vi.waitFor(() => expect(existsSync(mark)).toBe(true), PATIENT);
    first.child.kill("SIGINT");
    await first.done;
    const { code, json } = await here.cli(...HALF);
    expect([code, here.api.requests.length]).toEqual([1, 1]);
    expect(json.cases[0].trials[0].problems).toEqual([expect.stringContaining("report.txt")]);
  });
});
