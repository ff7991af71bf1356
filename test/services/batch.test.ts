// A batch on workers, when its submitter goes away and comes back with other files or flags.
import { rmSync, statSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { BATCH, jsonl, numbered, PATIENT, rowsIn, taskOf } from "../batch/support.ts";
import { use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { scripted } from "../support/servers/index.ts";
import { cluster, useServices } from "./cluster.ts";
import { sql, startTemporal } from "./servers.ts";

const services = useServices();
vi.setConfig({ testTimeout: 150_000 });

/** Each run writes its task once. The model answers only once `open` is called. */
async function writers(rows) {
  const server = scripted({ tools: { write: () => "written" } });
  const opened = new Set();
  const open = (task = "all") => opened.add(task);
  const script = async ({ messages }) => {
    while (!opened.has("all") && !opened.has(taskOf({ messages }))) await sleep(20);
    const last = JSON.stringify(messages.at(-1));
    const wrote =
      JSON.stringify(messages).includes("written") ||
      (last.includes("is_error") && !last.includes("Not started"));
    return wrote ? "Done." : use("s__write", { task: taskOf({ messages }) });
  };
  const config = { mcpServers: { s: { ...server.entry, shared: true, stateless: true } } };
  const made = await cluster(services, script, config, { files: { "in.jsonl": rows } });
  const count = (table, n) =>
    vi.waitFor(async () => expect(await sql(made.database, `SELECT FROM ${table}`)).toHaveLength(n), PATIENT);
  const asked = (n) => vi.waitFor(() => expect(made.api.requests).toHaveLength(n), PATIENT);
  const written = () =>
    server
      .calls()
      .map((call) => call.arguments.task)
      .sort();
  return { ...made, open, count, asked, written };
}

const ALLOWED = [...BATCH, "--allow", "s.write"];
const kill = ({ child, done }, signal = "SIGKILL") => child.kill(signal) && done;

test("queued rows are listed, spared by a prune, and checked for changes, from a new home folder too", async () => {
  const { submit, worker, desk, open, count, written } = await writers(numbered(2));
  const first = submit(...ALLOWED);
  await count("toolhelm_inbox", 2);
  await kill(first);
  desk.env.TOOLHELM_HOME = folder();

  const { batch } = JSON.parse(desk.read("out.jsonl"));
  const { runs } = (await desk.cli("runs", batch, "--json")).json;
  expect(runs).toMatchObject([{ outcome: "queued" }, { outcome: "queued" }]);
  expect((await desk.cli("show", runs[0].runId, "--json")).json).toEqual(runs[0]);
  expect((await desk.cli("runs", batch, "--prune", "--json")).json.removed).toEqual([]);
  writeFileSync(
    join(desk.dir, "in.jsonl"),
    jsonl([
      { id: "r0", task: "mended" },
      { id: "r1", task: "t1" },
    ]),
  );
  expect((await submit(...ALLOWED).done).json.reason).toContain("line 1 (id r0)");

  const second = submit(...ALLOWED, "--redo-changed");
  await count("toolhelm_attempts", 3);
  open();
  await worker();
  expect((await second.done).json).toMatchObject({ exitCode: 0, batch });
  expect(written()).toEqual(["mended", "t1"]);
});

test("a rerun's rules and tasks reach the runs in flight", async () => {
  const { submit, worker, desk, open, asked, written, count, database } = await writers(numbered(2));
  await worker();
  const first = submit(...ALLOWED);
  await asked(2);
  await kill(first);
  writeFileSync(
    join(desk.dir, "in.jsonl"),
    jsonl([
      { id: "r0", task: "mended" },
      { id: "r1", task: "t1" },
    ]),
  );
  const second = submit(
    ...BATCH,
    "--redo-changed",
    "--allow",
    "s.write(task=t0)",
    "--allow",
    "s.write(task=mended)",
  );
  await count("toolhelm_budgets", 1);
  await vi.waitFor(
    async () => expect((await sql(database, "TABLE toolhelm_budgets"))[0].flags).toContain("mended"),
    PATIENT,
  );
  await vi.waitFor(() => expect(second.seen.stderr).toContain("Row r0 waits for its earlier run"), PATIENT);
  open();
  const { json, stderr } = await second.done;
  expect(json.counts).toEqual({ done: 1, paused: 1 });
  expect(stderr.match(/waits for/g)).toHaveLength(1);
  expect(written()).toEqual(["mended"]);
});

test("a queued row that reaches its limit before the rerun gets to it has no new allowance", async () => {
  const { submit, worker, desk, open, count, api, database } = await writers(numbered(2));
  const first = submit(...ALLOWED);
  await count("toolhelm_inbox", 2);
  await kill(first);
  const before = statSync(join(desk.dir, "out.jsonl")).ino;
  const second = submit(...ALLOWED, "--max-turns", "1", "--concurrency", "1");
  await vi.waitFor(() => expect(statSync(join(desk.dir, "out.jsonl")).ino).not.toBe(before), PATIENT);
  open("t1");
  await worker();
  await count(`toolhelm_facts WHERE fact LIKE '%"type":"end"%'`, 1);
  open();
  expect([(await second.done).json.counts, api.requests.length]).toEqual([{ limit: 2 }, 2]);
  expect(await sql(database, "TABLE toolhelm_inbox")).toEqual([]);
});

test("a row goes on whose last worker died between recording its end and saying so", async () => {
  const { submit, worker, desk, open, count, written } = await writers(numbered(1));
  open();
  const first = await worker();
  expect((await submit(...BATCH).done).code).toBe(5);
  await kill(first, "SIGTERM");
  const [{ runId }] = rowsIn(desk);
  const { type, taskQueue } = await services.client.workflow.getHandle(runId).describe();
  await services.client.workflow.start(type, { workflowId: runId, taskQueue, args: [runId] });

  const second = submit(...ALLOWED);
  await count("toolhelm_attempts WHERE state = 'queued'", 1);
  await worker();
  expect([(await second.done).code, written()]).toEqual([0, ["t0"]]);
});

test("a dry worker's result does not stand for a real one", async () => {
  const { submit, worker, desk, open, written } = await writers(numbered(1));
  open();
  const dry = await worker("--dry-run");
  expect((await submit(...ALLOWED).done).code).toBe(1);
  expect(rowsIn(desk)).toMatchObject([{ outcome: "failed", reason: expect.stringContaining("--dry-run") }]);
  await kill(dry, "SIGTERM");
  await worker();
  expect([(await submit(...ALLOWED).done).code, written()]).toEqual([0, ["t0"]]);
});

test("runs go on when their submitter gets a hang-up, or alone loses the database", async () => {
  const { submit, worker, database, open, asked, written } = await writers(numbered(2));
  await worker();
  const first = submit(...ALLOWED);
  await asked(2);
  expect((await kill(first, "SIGHUP")).code).toBe(129);

  const url = new URL(database);
  const [port, sockets] = [Number(url.port), []];
  const relay = createServer((socket) => {
    const upstream = connect(port, "127.0.0.1");
    sockets.push(socket, upstream);
    socket
      .on("error", () => {})
      .pipe(upstream.on("error", () => {}))
      .pipe(socket);
  });
  await new Promise((resolve) => relay.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void relay.close());
  url.port = relay.address().port;
  const second = submit(...ALLOWED, "--database", url.href);
  // Its first line of progress comes once it waits for both runs.
  await vi.waitFor(() => expect(second.seen.stderr).toContain("0/2"), PATIENT);
  relay.close();
  for (const socket of sockets) socket.destroy();
  open("t0");
  const { json, stderr } = await second.done;
  expect(json).toMatchObject({ code: "storage" });
  expect(stderr.match(/Cannot use PostgreSQL.*Trying again/g)).toHaveLength(1);

  open();
  await vi.waitFor(() => expect(written()).toEqual(["t0", "t1"]), PATIENT);
  expect((await submit(...ALLOWED).done).code).toBe(0);
  expect(await sql(database, "SELECT FROM toolhelm_facts WHERE fact LIKE '%interrupted%'")).toEqual([]);
});

test("a queued run is listed and shown, and resume waits for it", async () => {
  const { submit, worker, desk, open, count, written } = await writers("");
  const first = submit("run", "Later", "--allow", "s.write");
  await count("toolhelm_inbox", 1);
  await kill(first);
  expect((await desk.cli("runs", "--json")).json.runs).toMatchObject([{ outcome: "queued", task: "Later" }]);
  expect((await desk.cli("show", "last")).stdout).toMatch(/^Run \S+\n+ +│ Later\n+queued · /);
  expect((await desk.cli("show", "last", "--html")).stderr).toContain("is queued, and has nothing on record");
  const second = submit("resume", "last");
  open();
  await worker();
  expect([(await second.done).code, written()]).toEqual([0, ["Later"]]);
});

test.each(["finishes", "is interrupted"])("a run that was handed on is queued until it %s", async (then) => {
  const { submit, worker, desk, open, asked, written, count } = await writers("");
  const first = await worker();
  const running = submit("run", "Later", "--allow", "s.write");
  await asked(1);
  first.child.kill("SIGTERM");
  await vi.waitFor(() => expect(first.seen.stderr).toContain("Handing runs on"), PATIENT);
  open();
  await first.done;
  expect((await desk.cli("runs", "--json")).json.runs).toMatchObject([{ outcome: "queued", task: "Later" }]);
  expect((await desk.cli("show", "last", "--json")).json).toMatchObject({ outcome: "queued", task: "Later" });

  if (then === "finishes") {
    await worker();
    expect([(await running.done).code, written()]).toEqual([0, ["Later"]]);
  } else expect((await kill(running, "SIGINT")).code).toBe(130);
  await count("toolhelm_inbox", 0);
});

test("a rerun with the same flags withdraws what a resume by hand allowed", async () => {
  const server = scripted({ tools: { write: () => "written" } });
  let held = true;
  const script = async (_, { turn }) => {
    while (turn > 0 && held) await sleep(20);
    return use("s__write", { turn });
  };
  const config = { mcpServers: { s: { ...server.entry, stateless: true } } };
  const { submit, worker, desk, api } = await cluster(services, script, config, {
    files: { "in.jsonl": numbered(1) },
  });
  await worker();
  await submit(...BATCH).done;
  const byHand = submit("resume", rowsIn(desk)[0].runId, "--allow", "s.write");
  await vi.waitFor(() => expect(api.requests).toHaveLength(2), PATIENT);
  await kill(byHand);
  const rerun = submit(...BATCH);
  await vi.waitFor(() => expect(rowsIn(desk)).toEqual([]), PATIENT);
  held = false;
  expect([(await rerun.done).code, server.calls().length]).toEqual([5, 1]);
});

test("a rerun stops the runs of rows that are gone, and on Ctrl-C those that it had not come to", async () => {
  const { submit, worker, desk, open, asked, written } = await writers(numbered(3));
  await worker();
  const first = submit(...ALLOWED);
  await asked(3);
  await kill(first);
  writeFileSync(join(desk.dir, "in.jsonl"), numbered(2));
  const second = submit(...ALLOWED, "--concurrency", "1");
  await vi.waitFor(() => expect(second.seen.stderr).toContain("Stopping 1 submitted run"), PATIENT);
  expect((await kill(second, "SIGINT")).code).toBe(130);
  open();
  await vi.waitFor(async () => {
    const { runs } = (await desk.cli("runs", JSON.parse(desk.read("out.jsonl")).batch, "--json")).json;
    expect(runs.map(({ outcome }) => outcome)).toEqual(Array(3).fill("interrupted"));
  }, PATIENT);
  expect(written()).toEqual([]);

  writeFileSync(join(desk.dir, "in.jsonl"), numbered(3));
  expect([(await submit(...ALLOWED).done).code, written()]).toEqual([0, ["t0", "t1", "t2"]]);
});

test("a rerun on another queue moves the runs that no worker has", async () => {
  const { submit, worker, desk, open, count, written } = await writers(numbered(1));
  const first = desk.start([...ALLOWED, "--queue", "typo"]);
  await count("toolhelm_inbox", 1);
  await sleep(1000);
  await kill(first);
  open();
  await worker();
  expect([(await submit(...ALLOWED).done).code, written()]).toEqual([0, ["t0"]]);
});

/** A batch of one row, whose submitter was killed while a worker waited for the model. */
async function orphan() {
  const made = await writers(numbered(1));
  await made.worker();
  const first = made.submit(...ALLOWED);
  await made.asked(1);
  await kill(first);
  const { batch } = JSON.parse(made.desk.read("out.jsonl"));
  const ended = () => made.count(`toolhelm_facts WHERE fact LIKE '%"type":"end"%'`, 1);
  return { ...made, batch, ended, pathOf: (name) => join(made.desk.dir, name) };
}

test("an emptied results file is refused from a new home folder too", async () => {
  const { submit, desk, batch, pathOf, open, written } = await orphan();
  writeFileSync(pathOf("out.jsonl"), "");
  desk.env.TOOLHELM_HOME = folder();
  open();
  expect((await submit(...ALLOWED).done).json).toMatchObject({
    exitCode: 2,
    reason: expect.stringContaining(`{"batch":"${batch}"}`),
  });
  writeFileSync(pathOf("out.jsonl"), jsonl([{ batch }]));
  expect([(await submit(...ALLOWED).done).code, written()]).toEqual([0, ["t0"]]);
});

test("a batch whose results file is deleted is stopped before a new one starts", async () => {
  const { submit, batch, pathOf, open, written, count } = await orphan();
  rmSync(pathOf("out.jsonl"));
  const second = submit(...ALLOWED);
  await count("toolhelm_attempts WHERE state = 'withdrawn'", 1);
  open();
  expect(await second.done).toMatchObject({ code: 0, stderr: expect.stringContaining(`1 run of ${batch}`) });
  expect(written()).toEqual(["t0"]);
});

test.each([
  ["a bad line", "in.jsonl", "{bad\n", ["--allow", "s.write", "--deny", "s.write"]],
  ["a changed row", "in.jsonl", jsonl([{ id: "r0", task: "new" }]), ["--allow", "s.*"]],
  ["an emptied results file", "out.jsonl", "", ["--deny", "s.write"]],
  [
    "a malformed rule",
    "in.jsonl",
    numbered(1),
    ["--allow", "s.write", "--deny", "s.write", "--deny", "s.x("],
  ],
])("a rerun that is refused for %s takes permissions away, and grants none", async (_, name, text, flags) => {
  const { submit, batch, pathOf, open, written, ended } = await orphan();
  writeFileSync(pathOf(name), text);
  expect((await submit(...BATCH, ...flags).done).json).toMatchObject({
    exitCode: 2,
    reason: expect.stringContaining(`The workers go on with 1 run of ${batch}`),
  });
  open();
  await ended();
  expect(written()).toEqual([]);
});

test("the command that a refusal gives stops the workers' runs", async () => {
  const { submit, pathOf, ended, written } = await orphan();
  writeFileSync(pathOf("in.jsonl"), "");
  const [, query] = /temporal workflow cancel .*--query "(.*)"/.exec(
    (await submit(...ALLOWED).done).json.reason,
  );
  await services.temporal.cli("workflow", "cancel", "--query", query, "--yes");
  await ended();
  expect(written()).toEqual([]);
});

test("a row that wrote never starts over once its journal has left the database", async () => {
  const { submit, worker, desk, open, written, database } = await writers(numbered(1));
  open();
  await worker();
  await submit(...ALLOWED).done;
  await sql(database, "DELETE FROM toolhelm_runs; UPDATE toolhelm_attempts SET state = 'interrupted'");
  const { batch } = (await sql(database, "TABLE toolhelm_attempts"))[0];
  writeFileSync(join(desk.dir, "out.jsonl"), jsonl([{ batch }]));
  expect((await submit(...ALLOWED).done).json.reason).toContain("Row r0 was begun");
  expect(written()).toEqual(["t0"]);
});

test("a submitter whose run Temporal has lost says so, and a rerun finishes it", async () => {
  const { submit, worker, open, count, written } = await writers(numbered(1));
  const { address } = services.temporal;
  const first = submit(...ALLOWED);
  await count("toolhelm_inbox", 1);
  await vi.waitFor(() => expect(first.seen.stderr).toContain("0/1"), PATIENT);
  await services.temporal.stop();
  services.temporal = await startTemporal(Number(address.split(":")[1]));
  expect((await first.done).json).toMatchObject({ code: "servers" });
  open();
  await worker();
  expect([(await submit(...ALLOWED).done).code, written()]).toEqual([0, ["t0"]]);
});
