import { execSync } from "node:child_process";
import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { resultsOf, standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";
import { BATCH, DOLLAR_REPLY, jsonl, never, numbered, PATIENT, PRICED, rowsIn, taskOf } from "./support.ts";

async function setUp(script, rows, config = {}) {
  const api = await standIn(script);
  const here = project({ mcpServers: {}, ...config }, { api, files: { "in.jsonl": rows } });
  return { ...here, api, batch: (...args) => here.cli(...BATCH, ...args), rows: () => rowsIn(here) };
}

const callThenTell =
  (name) =>
  (body, { turn }) =>
    turn === 0 ? use(name, { task: taskOf(body) }) : textOf(resultsOf(body)[0]);

test("gives each run its own server unless it is shared, within --max-servers, on a warm cache", async () => {
  const counter = () =>
    scripted({ tools: { next: (_, { state }) => `${Object.assign(state, { n: (state.n ?? 0) + 1 }).n}` } });
  const [own, shared] = [counter(), counter()];
  const script = (body, { turn }) =>
    turn === 0 ? [use("own__next"), use("all__next")] : resultsOf(body).map(textOf).join();
  const { batch, rows, api } = await setUp(script, numbered(3), {
    system: "Count. ".repeat(3000),
    mcpServers: { own: own.entry, all: { ...shared.entry, shared: true } },
  });
  const { code, stderr } = await batch("--allow", "*", "--max-servers", "2");
  expect(code).toBe(0);
  expect(stderr).toContain("Running 2 at once, not 8");
  expect(
    rows()
      .map(({ answer }) => answer)
      .sort(),
  ).toEqual(["1,1", "1,2", "1,3"]);
  expect(shared.pids()).toHaveLength(1);
  expect(api.usage.filter((usage) => usage.cache_read_input_tokens === 0)).toHaveLength(1);
});

test("after kill -9 and a torn line, repeats no write and leaves one row for each task", async () => {
  const server = scripted({ tools: { write: ({ task }, { never }) => (task === "t1" ? never : "written") } });
  const here = await setUp(callThenTell("s__write"), numbered(4), {
    mcpServers: { s: { ...server.entry, shared: true } },
    permissions: { allow: ["s.*"] },
  });
  const first = here.start(BATCH);
  await vi.waitFor(() => expect([here.rows().length, server.calls().length]).toEqual([3, 4]), PATIENT);
  expect((await here.batch()).json.reason).toContain("Another batch is writing");
  const listed = async () => (await here.cli("runs", here.rows()[0].runId.slice(0, 18), "--json")).json.runs;
  const { runId } = (await listed()).find(({ outcome }) => outcome === "running");
  expect((await here.cli("resume", runId)).stderr).toContain("Another process is at work");
  first.child.kill("SIGKILL");
  await first.done;
  expect((await listed()).map(({ outcome }) => outcome).sort()).toEqual(["done", "done", "done", "killed"]);
  appendFileSync(join(here.dir, "out.jsonl"), '{"id":"r1","outc');

  expect((await here.batch()).json).toMatchObject({ counts: { done: 3, incomplete: 1 }, left: 0 });
  expect(here.rows().map(({ id }) => id)).toEqual(["r0", "r1", "r2", "r3"]);
  expect(here.rows()[1].answer).toContain("outcome unknown");
  expect(server.calls()).toHaveLength(4);
  expect((await here.cli("resume", "last")).stderr).toContain("There are no runs yet");
});

test("notices a changed task, finished or in flight, and starts over only when told", async () => {
  const here = await setUp((body) => (taskOf(body) === "t1" ? never : taskOf(body)), numbered(3));
  const first = here.start(BATCH);
  await vi.waitFor(() => expect([here.rows().length, here.api.requests.length]).toEqual([2, 3]), PATIENT);
  first.child.kill("SIGINT");
  expect((await first.done).json).toMatchObject({ exitCode: 130, left: 1 });

  const changed = ["new0", "new1", "t2"].map((task, i) => ({ id: `r${i}`, task }));
  writeFileSync(join(here.dir, "in.jsonl"), jsonl(changed));
  expect((await here.batch()).json.reason).toContain("line 1 (id r0), line 2 (id r1).");
  await here.batch("--redo-changed");
  expect(here.rows().map(({ answer }) => answer)).toEqual(["new0", "new1", "t2"]);
  expect(here.api.requests).toHaveLength(5);

  // A lost row comes back from its journal, and a deleted file starts a new batch.
  writeFileSync(join(here.dir, "out.jsonl"), jsonl(here.rows().slice(1)));
  const elsewhere = await here.start(BATCH, { env: { TOOLHELM_HOME: join(here.dir, "other") } }).done;
  expect(elsewhere.json.reason).toContain("record behind out.jsonl is not here");
  await here.batch();
  expect([here.rows().length, here.api.requests.length]).toEqual([3, 5]);
  rmSync(join(here.dir, "out.jsonl"));
  await here.batch("--dry-run");
  expect((await here.batch()).json.reason).toContain("--dry-run of 3 rows has changed");
  expect(here.api.requests).toHaveLength(8);
});

test("rows that paused, failed or reached a limit each have one row and a way on", async () => {
  const server = scripted({ tools: { read: () => "read", write: () => "written" } });
  let down = true;
  const script = (body, at) => {
    if (taskOf(body) === "t0") return down ? { status: 422 } : "mended";
    return callThenTell(taskOf(body) === "t1" ? "s__write" : "s__read")(body, at);
  };
  const { batch, rows, cli } = await setUp(script, numbered(4), {
    mcpServers: { s: { ...server.entry, shared: true } },
    permissions: { allow: ["s.read"] },
    limits: { maxTurns: 1 },
  });
  const outcomes = () => rows().map(({ outcome }) => outcome);
  expect(await batch()).toMatchObject({ code: 1, stderr: expect.stringContaining("add --retry") });
  expect(outcomes()).toEqual(["failed", "paused", "limit", "limit"]);

  down = false;
  expect((await cli("resume", rows()[3].runId)).code).toBe(0);
  expect((await batch("--allow", "s.write", "--max-turns", "2")).code).toBe(4);
  expect(outcomes()).toEqual(["done", "done", "limit", "done"]);
  expect((await batch("--retry")).code).toBe(0);
  expect(rows().map(({ answer }) => answer.split("\n")[0])).toEqual(["mended", "written", "read", "read"]);
});

test("the total limit holds over runs in flight, a crash and a rerun", async () => {
  let hang = true;
  const here = await setUp(
    (_, { index }) => (hang && index >= 2 ? never : DOLLAR_REPLY),
    numbered(12),
    PRICED,
  );
  const first = here.start([...BATCH, "--max-total-cost", "6.5", "--concurrency", "2"]);
  await vi.waitFor(() => expect(here.api.requests).toHaveLength(4), PATIENT);
  first.child.kill("SIGKILL");
  await first.done;

  hang = false;
  const { json, stderr } = await here.batch();
  expect(json).toMatchObject({ exitCode: 4, costUsd: 4, counts: { done: 4 }, left: 8 });
  expect(stderr).toMatch(/\$2.21 is set aside/);
  expect(here.api.requests).toHaveLength(6);
  expect((await here.batch("--max-total-cost", "20")).json).toMatchObject({ exitCode: 0, costUsd: 12 });
});

test("one run's 429 holds back the others", async () => {
  const times = [];
  const script = async (_, { index }) => {
    times[index] = Date.now();
    if (index === 1) return { status: 429, headers: { "retry-after-ms": "400" } };
    // The other run in flight ends only once the 429 has been met.
    if (index === 2) await vi.waitFor(() => expect(running.seen.stderr).toContain("429"), PATIENT);
    return "ok";
  };
  const running = (await setUp(script, numbered(4))).start([...BATCH, "--concurrency", "2"]);
  expect((await running.done).code).toBe(0);
  expect(Math.min(...times.slice(3)) - times[1]).toBeGreaterThanOrEqual(400);
});

test.each([
  ["a bad key", { status: 401 }, 2, 1, 0],
  ["an unknown model", { status: 404 }, 1, 1, 0],
  ["an API that keeps failing", { status: 422 }, 1, 10, 10],
])("%s stops the batch", async (_, reply, code, requests, written) => {
  const { batch, api, rows } = await setUp(() => reply, numbered(30));
  expect((await batch("--concurrency", requests === 1 ? "8" : "1")).code).toBe(code);
  expect([api.requests.length, rows().length]).toEqual([requests, written]);
});

test("spends nothing and overwrites nothing when the input, the output or the servers are wrong", async () => {
  const here = await setUp([], numbered(2), { mcpServers: { s: { command: "no-such-program" } } });
  writeFileSync(join(here.dir, "bad.jsonl"), `${numbered(2)}{"id":"x"}`);
  writeFileSync(join(here.dir, "notes.txt"), "mine");
  const [bad, foreign, same, down] = await Promise.all([
    here.cli("batch", "bad.jsonl", "--out", "a.jsonl"),
    here.cli("batch", "in.jsonl", "--out", "notes.txt"),
    here.cli("batch", "bad.jsonl", "--out", "./bad.jsonl"),
    here.batch(),
  ]);
  expect([bad.code, foreign.code, same.code, down.code]).toEqual([2, 2, 2, 3]);
  expect(bad.stderr).toContain('bad.jsonl, line 3: it has no "task"');
  expect([existsSync(join(here.dir, "a.jsonl")), here.read("notes.txt"), here.rows()]).toEqual([
    false,
    "mine",
    [],
  ]);
});

test("the results file names its batch before any result, and a lost record is a refusal", async () => {
  const here = await setUp(() => never, numbered(2));
  const first = here.start(BATCH);
  await vi.waitFor(() => expect(here.api.requests).not.toEqual([]), PATIENT);
  first.child.kill("SIGKILL");
  await first.done;
  const { batch } = JSON.parse(here.read("out.jsonl"));
  expect(statSync(join(here.dir, "out.jsonl")).mode & 0o777).toBe(0o600);
  expect((await here.cli("runs", batch, "--prune", "--json")).json.removed).toEqual([batch]);
  expect((await here.batch("--retry")).json).toMatchObject({
    exitCode: 2,
    reason: expect.stringContaining("not here"),
  });
});

test("a prune, dry or not, leaves the batches in their order, and a replaced run keeps none", async () => {
  const server = scripted({ tools: { write: () => "written" } });
  const here = await setUp(callThenTell("s__write"), numbered(1), { mcpServers: { s: server.entry } });
  expect((await here.batch()).code).toBe(5);
  writeFileSync(join(here.dir, "in.jsonl"), jsonl([{ id: "r0", task: "other" }]));
  const older = (await here.batch("--redo-changed", "--allow", "s.*")).json.batch;
  await here.cli("batch", "in.jsonl", "--out", "newer.jsonl", "--allow", "s.*");
  const prune = async (...args) => (await here.cli("runs", "--prune", "--keep", "1", "--json", ...args)).json;
  expect([(await prune("--dry-run")).removed, (await prune()).removed]).toEqual([[older], [older]]);
});

test("a journal that is cut short is refused if its row wrote, and starts if it never had its task", async () => {
  const server = scripted({ tools: { write: () => "written" } });
  let failsAt = 0;
  const script = (body, at) => (at.turn === failsAt ? { status: 422 } : callThenTell("s__write")(body, at));
  const here = await setUp(script, numbered(1), { mcpServers: { s: server.entry } });
  await here.batch("--allow", "s.*");
  const [[batch], [{ runId }]] = [readdirSync(join(here.state, "batches")), here.rows()];
  const journal = join(here.state, "batches", batch, `${runId}.jsonl`);
  const cutBefore = (type) => {
    const lines = readFileSync(journal, "utf8").split(/(?<=\n)/);
    const end = lines.findIndex((line) => JSON.parse(line).type === type);
    writeFileSync(journal, lines.slice(0, end).join(""));
  };
  cutBefore("user");
  failsAt = 1;
  await here.batch("--allow", "s.*");
  expect(server.calls()).toHaveLength(1);
  for (const type of ["reply", "user"]) {
    cutBefore(type);
    expect((await here.batch("--allow", "s.*")).json.reason).toContain("cut short");
  }
  expect(server.calls()).toHaveLength(1);
});

test("a task that goes back to what it was runs again", async () => {
  const server = scripted({ tools: { write: () => "written" } });
  const here = await setUp(callThenTell("s__write"), "", { mcpServers: { s: server.entry } });
  for (const task of ["10", "12", "10", "10"]) {
    writeFileSync(join(here.dir, "in.jsonl"), jsonl([{ id: "price", task }]));
    expect((await here.batch("--redo-changed", "--allow", "s.*")).code).toBe(0);
  }
  expect(server.calls().map((call) => call.arguments.task)).toEqual(["10", "12", "10"]);
  const first = here.rows()[0].runId.replace(/-3$/, "");
  expect((await here.cli("resume", first, "again")).stderr).toContain("a later run takes its place");
});

test("a permission that a rerun leaves out is gone, also for a resume by hand", async () => {
  const server = scripted({ tools: { write: () => "written" } });
  let down = true;
  const script = (body, at) => (down ? { status: 422 } : callThenTell("s__write")(body, at));
  const { batch, rows, cli } = await setUp(script, numbered(2), { mcpServers: { s: server.entry } });
  await batch("--allow", "s.*");
  await batch();
  down = false;
  expect((await cli("resume", rows()[0].runId)).code).toBe(5);
  expect([(await batch()).code, server.calls()]).toEqual([5, []]);
  expect((await batch("--allow", "s.*")).code).toBe(0);
  expect((await cli("replay", rows()[0].runId)).code).toBe(0);
});

test("raising the total limit renews no row's own allowance, and a resume by hand is within it", async () => {
  const server = scripted({ tools: { next: ({ turn }) => `${turn}` } });
  const script = (_, { turn }) => ({ ...DOLLAR_REPLY, content: use("s__next", { turn }) });
  const config = { ...PRICED, mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } };
  const { batch, api, rows, cli } = await setUp(script, numbered(1), config);
  for (const total of ["2.5", "4.5", "6.5"])
    await batch("--max-total-cost", total, "--max-turns", "5", "--max-cost", "50");
  expect(rows()).toMatchObject([{ limit: "turns", turns: 5 }]);
  expect((await cli("resume", rows()[0].runId, "--json")).json.cause).toBe("shared_budget");
  expect(api.requests).toHaveLength(6);
});

test("a row that the API forbids fails by name, and the rest go on", async () => {
  const { batch, rows } = await setUp(
    (body) => (taskOf(body) === "t0" ? { status: 403 } : "ok"),
    numbered(3),
  );
  expect(await batch()).toMatchObject({ code: 1, stderr: expect.stringContaining("r0: failed") });
  expect(rows().map(({ outcome }) => outcome)).toEqual(["failed", "done", "done"]);
});

test.each(["sed -i s/first/FIRST/", "sed -i 1d", "rm", "truncate -s 0"])(
  "the results are whole after `%s` in mid-run",
  async (command) => {
    const script = (body) => {
      if (taskOf(body) === "t3") execSync(`${command} out.jsonl`, { cwd: here.dir });
      return taskOf(body) === "t0" ? "first" : "later";
    };
    const here = await setUp(script, numbered(6));
    expect((await here.batch("--concurrency", "1")).code).toBe(0);
    expect(here.rows().map(({ answer }) => answer.toLowerCase())).toEqual([
      "first",
      ...Array(5).fill("later"),
    ]);
  },
);

test("a results file that has lost its only line starts no new batch", async () => {
  const here = await setUp((body) => (taskOf(body) === "t0" ? { status: 422 } : "ok"), numbered(1));
  await here.batch();
  const [out, line] = [join(here.dir, "out.jsonl"), here.read("out.jsonl")];
  const { runId } = JSON.parse(line);
  for (const text of ["", line.slice(0, 10)]) {
    writeFileSync(out, text);
    expect((await here.batch()).json).toMatchObject({
      exitCode: 2,
      reason: expect.stringContaining(runId.slice(0, 18)),
    });
  }
  writeFileSync(out, "");
  const elsewhere = await here.start(BATCH, { env: { TOOLHELM_HOME: join(here.dir, "other") } }).done;
  expect(elsewhere.json.reason).toContain(runId.slice(0, 18));
  writeFileSync(out, line.slice(0, line.indexOf(runId) + 30));
  await here.batch();
  expect(here.rows()).toMatchObject([{ runId }]);
});

test("a rerun takes the model that is named now, and what a resume by hand made of a done row", async () => {
  const script = ({ model }, { turn }) => (model === "claude-typo" ? { status: 404 } : `${model} ${turn}`);
  const { batch, rows, cli } = await setUp(script, numbered(1));
  expect((await batch("--model", "claude-typo")).code).toBe(1);
  expect((await batch()).code).toBe(0);
  await cli("resume", rows()[0].runId, "more");
  await batch();
  expect(rows()).toMatchObject([{ answer: "claude-sonnet-5-6 1" }]);
});

test("an empty file repeats no unfinished batch wherever it was moved, until one is given up", async () => {
  let down = true;
  const here = await setUp((body) => (down && taskOf(body) === "t0" ? { status: 422 } : "ok"), numbered(2));
  const { batch } = (await here.batch()).json;
  const intoEmpty = async (input, out) => {
    writeFileSync(join(here.dir, out), "");
    return (await here.cli("batch", input, "--out", out, "--json")).json;
  };
  expect(await intoEmpty("in.jsonl", "moved.jsonl")).toMatchObject({
    exitCode: 2,
    reason: expect.stringContaining(batch),
  });
  expect(here.api.requests).toHaveLength(2);
  writeFileSync(join(here.dir, "other.jsonl"), jsonl([{ id: "r0", task: "other" }]));
  expect((await intoEmpty("other.jsonl", "moved.jsonl")).exitCode).toBe(0);

  down = false;
  rmSync(join(here.dir, "out.jsonl"));
  expect((await here.batch()).code).toBe(0);
  expect((await intoEmpty("in.jsonl", "out.jsonl")).exitCode).toBe(0);
});

test.each(["SIGKILL", "SIGINT"])(
  "a row that wrote before a %s never starts over without its journal",
  async (signal) => {
    const server = scripted({ tools: { write: () => "written" } });
    const script = (_, { index, turn }) => (index === 1 ? never : turn ? "ok" : use("s__write", {}));
    const here = await setUp(script, numbered(1), { mcpServers: { s: server.entry } });
    const first = here.start([...BATCH, "--allow", "s.*"]);
    await vi.waitFor(() => expect(here.api.requests).toHaveLength(2), PATIENT);
    first.child.kill(signal);
    await first.done;
    const folder = join(here.state, "batches", JSON.parse(here.read("out.jsonl")).batch);
    for (const name of readdirSync(folder)) if (name.endsWith(".jsonl")) rmSync(join(folder, name));
    expect((await here.batch("--allow", "s.*")).json.reason).toContain("Row r0 was begun");
    expect(server.calls()).toHaveLength(1);
  },
);

test("a total that is lowered below what is spent is not blamed on the requests", async () => {
  const { batch } = await setUp(() => DOLLAR_REPLY, numbered(3), PRICED);
  await batch("--max-total-cost", "2.5");
  const { code, stderr } = await batch("--max-total-cost", "1");
  expect([code, stderr]).toEqual([
    4,
    expect.stringMatching(/has spent \$2.00.*more than its limit of \$1\./),
  ]);
});
