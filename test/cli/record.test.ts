import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { attemptId, newBatchId, rowKey } from "../../src/store/batches.ts";
import { FileStore } from "../../src/store/file-store.ts";
import { standIn, text, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { reply, storeRun } from "../support/record.ts";
import { scripted } from "../support/servers/index.ts";

const DONE = { outcome: "done" };
const DAY = 86_400_000;

async function holdOpen(place, id, within = "runs") {
  const journal = await new FileStore(join(place.state, within)).open(id);
  onTestFinished(() => journal.close());
}

test("show gives each call's arguments, decision, duration and result, with code's calls nested", async () => {
  const tools = { echo: ({ say }) => say, big: () => `${"row\n".repeat(50_000)}LAST-ROW`, wipe: () => "" };
  const [big, code] = [
    use("s__big"),
    use("run_code", { code: 'return (await call("s.echo", { say: "inner" })).text' }),
  ];
  const api = await standIn([
    { content: "Lost in transit.", fault: "drop" },
    [text("Looking."), use("s__echo", { say: "hi\x1b[2J" }), big, use("s__wipe")],
    code,
    "Finished.",
  ]);
  const permissions = { allow: ["s.*"], deny: ["s.wipe"] };
  const place = project({ mcpServers: { s: scripted({ tools }).entry }, permissions }, { api });
  const run = (await place.cli("run", "look around", "--json")).json;
  const show = (...args) => place.cli("show", ...args);
  const [plain, json, full, one, page] = await Promise.all(
    [[], ["--json"], ["--full"], ["--call", big.id], ["--html", "last"]].map((args) => show(...args)),
  );

  expect(plain.stdout).toMatch(
    /✓ s\.echo ok · [\d.]+m?s · allowed: allow rule "s\.\*" · toolu_\w+\n +say: "hi\\u001b\[2J"/,
  );
  expect(plain.stdout).toMatch(/✗ s\S+wipe denied · .* denied: the deny rule "s\.wipe"/);
  expect(plain.stdout).toMatch(/\n {2}✓ run_code .*\n.*\n {4}✓ s\.echo ok/);
  expect(plain.stdout).toContain("Other request · $");
  expect(plain.stdout).not.toContain("\x1b");
  expect(plain.stdout.length).toBeLessThan(5000);
  expect(full.stdout.match(/│ row/g)).toHaveLength(50_000);
  expect(one.stdout).toBe(`${tools.big()}\n`);
  const { runId, outcome, turns, calls, costUsd, usage } = run;
  expect(json.json).toMatchObject({ runId, outcome, turns, calls, costUsd, usage, task: "look around" });
  expect(json.json.entries.at(-3).calls[0].calls).toMatchObject([{ tool: "s.echo", result: "inner" }]);
  expect(statSync(page.stdout.trim()).mode & 0o777).toBe(0o600);
  expect(readFileSync(page.stdout.trim(), "utf8")).toContain("default-src &#39;none&#39;");
});

test("a call in flight is running, and after a kill its outcome is unknown", async () => {
  const server = scripted({ tools: { hang: (_, { never }) => never } });
  const api = await standIn([[use("s__hang", { n: 1 }), use("s__hang", { n: 2 })]]);
  const place = project({ mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } }, { api });
  const { child, done } = place.start(["run", "hang"]);
  await vi.waitFor(() => expect(server.calls()).toHaveLength(1), 20_000);
  expect((await place.cli("show")).stdout).toMatch(/s\.hang running[\s\S]*\nrunning · 1 turn/);
  child.kill("SIGKILL");
  await done;
  expect((await place.cli("show")).stdout).toMatch(
    /s\.hang outcome unknown[\s\S]*s\.hang not started[\s\S]*\nkilled · /,
  );
});

test("runs lists the newest first, and damage costs one row", async () => {
  const place = project(undefined);
  for (let i = 10; i < 35; i++) storeRun(place, `r${i}`, { ending: DONE });
  appendFileSync(storeRun(place, "r40", { facts: [reply([])] }), '{"torn');
  storeRun(place, "r41");
  await holdOpen(place, "r41");
  appendFileSync(storeRun(place, "r42", { facts: [reply([text("Readable.")])] }), "junk\n");
  writeFileSync(storeRun(place, "r43"), "junk\n");

  const [listed, all, damaged] = await Promise.all([
    place.cli("runs"),
    place.cli("runs", "--all", "--json"),
    place.cli("show", "r42"),
  ]);
  expect(listed.stdout.trim().split("\n")).toHaveLength(21);
  expect(listed.stdout).toMatch(/r40 +\d{4}-\d\d-\d\d \d\d:\d\d +killed +\$0\.2500 +Task r40/);
  expect(listed.stderr).toContain("Listed 20 of 29");
  expect(all.json.runs.slice(0, 5).map((run) => run.outcome)).toEqual([
    "damaged",
    "damaged",
    "running",
    "killed",
    "done",
  ]);
  expect(damaged).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Readable."),
    stderr: expect.stringContaining("line 3"),
  });
});

test("pruning goes by age or count, and spares what is open or waits for approval", async () => {
  const place = project(undefined);
  const at = Date.now() - 40 * DAY;
  storeRun(place, "a-paused", { at, ending: { outcome: "paused", pending: [], reason: "Waiting." } });
  storeRun(place, "b-open", { at, ending: DONE });
  await holdOpen(place, "b-open");
  storeRun(place, "c-killed", { at });
  storeRun(place, "d-resumed", { at, facts: [reply([], { at: Date.now() })] });
  storeRun(place, "e-new", { ending: DONE });
  const prune = async (...args) => (await place.cli("runs", "--prune", "--json", ...args)).json;
  const refused = await Promise.all([prune(), prune("--older-than", "30"), prune("--older-than", "3months")]);
  expect(refused.map((one) => one.exitCode)).toEqual([2, 2, 2]);
  expect((await prune("--keep", "1", "--dry-run")).removed).toEqual(["d-resumed", "c-killed"]);
  expect((await prune("--older-than", "30d")).removed).toEqual(["c-killed"]);
  expect((await prune("--keep", "1")).spared.map((one) => one.runId)).toEqual(["b-open", "a-paused"]);
  expect(await new FileStore(join(place.state, "runs")).ids()).toEqual(["e-new", "b-open", "a-paused"]);
});

test("batches are listed, and pruned whole or not at all", async () => {
  const place = project(undefined);
  const at = Date.now() - 40 * DAY;
  const [old, recent, cut, open] = [{ at, ending: DONE }, { ending: DONE }, { at }, { at }].map((second) => {
    const batch = newBatchId();
    storeRun(place, attemptId(batch, rowKey("1"), "00000000"), { at, ending: DONE });
    storeRun(place, attemptId(batch, rowKey("2"), "00000000"), second);
    return batch;
  });
  await holdOpen(place, attemptId(open, rowKey("2"), "00000000"), `batches/${open}`);
  const runs = async (...args) => (await place.cli("runs", "--json", ...args)).json;
  const [listed, one, unknown] = await Promise.all([place.cli("runs"), runs(cut), runs("..", "--prune")]);
  expect(listed.stdout).toMatch(new RegExp(`${old} +[\\d-]+ [\\d:]+ +2 +Task`));
  expect(one.runs.map((run) => run.outcome).sort()).toEqual(["done", "killed"]);
  expect(unknown.exitCode).toBe(2);

  expect((await runs("--prune", "--older-than", "30d")).removed).toEqual([old]);
  const named = await Promise.all([runs(cut, "--prune"), runs(open, "--prune")]);
  expect(named.map(({ removed }) => removed)).toEqual([[cut], []]);
  const left = Object.fromEntries((await runs()).batches.map(({ batch, runs }) => [batch, runs]));
  expect(left).toEqual({ [recent]: 2, [open]: 2 });
});
