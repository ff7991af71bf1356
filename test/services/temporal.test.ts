import { readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { workflowBundle } from "../../src/commands/worker/bundle.ts";
import { workerSdk } from "../../src/commands/worker/sdk.ts";
import { BATCH, DOLLAR_REPLY, numbered, PATIENT, PRICED, rowsIn } from "../batch/support.ts";
import { resultsOf, textOf, use } from "../support/api/vitest.ts";
import { scripted } from "../support/servers/index.ts";
import { cluster, useServices } from "./cluster.ts";
import { PASSWORD, sql } from "./servers.ts";

const services = useServices();
vi.setConfig({ testTimeout: 120_000 });

const tell = (body) => resultsOf(body).map(textOf).join("\n");
const callThenTell =
  (...calls) =>
  (body, { turn }) =>
    turn < calls.length ? calls[turn] : tell(body);
const allowing = (server) => ({ mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } });
const called = (server, count = 1) => vi.waitFor(() => expect(server.calls()).toHaveLength(count), PATIENT);

/** `wait` answers once the file `go` is beside the server. */
const gated = () =>
  scripted({
    tools: {
      pid: () => `pid ${process.pid}`,
      wait: async (_, { require, sleep }) => {
        const go = process.argv[1].replace("server.mjs", "go");
        // A test's end kills its workers, and the wait must not keep their servers alive.
        while (!require("node:fs").existsSync(go)) await sleep(20, undefined, { ref: false });
        return "waited";
      },
    },
  });
const open = (server) => writeFileSync(join(server.dir, "go"), "");

async function histories(prefix) {
  const found = [];
  for await (const { workflowId, runId } of services.client.workflow.list()) {
    if (workflowId.startsWith(prefix))
      found.push(await services.client.workflow.getHandle(workflowId, runId).fetchHistory());
  }
  return found;
}

const textIn = (history) =>
  JSON.stringify(
    history.events.map((event) => event.constructor.toObject(event)),
    (_, value) => (value?.type === "Buffer" ? Buffer.from(value.data).toString() : value),
  );

const sdk = workerSdk();
sdk.Runtime.install({ logger: new sdk.DefaultLogger("ERROR") });

async function replay(history) {
  await sdk.Worker.runReplayHistory({ workflowBundle: await workflowBundle(sdk) }, history);
}

test("waits for approval with no worker, and tells Temporal nothing of what was said", async () => {
  const server = scripted({ tools: { write: () => `RESULT ${process.env.TOKEN} ${"x".repeat(3_000_000)}` } });
  const config = { mcpServers: { s: { ...server.entry, env: { TOKEN: "${TOKEN}" } } } };
  const script = (_, { turn }) => (turn === 0 ? use("s__write", { text: "ARGUMENT" }) : "ANSWER");
  const { submit, worker, database } = await cluster(services, script, config, {
    env: { TOKEN: "SECRET-12345" },
  });

  const first = await worker();
  const paused = (await submit("run", "TASK").done).json;
  expect(paused).toMatchObject({ exitCode: 5, pending: [{ tool: "write", args: { text: "ARGUMENT" } }] });
  first.child.kill("SIGTERM");
  expect((await first.done).code).toBe(0);

  const resuming = submit("resume", "last", "--allow", "s.write");
  await worker();
  const { json, stderr } = await resuming.done;
  expect(json).toMatchObject({ runId: paused.runId, outcome: "done", answer: "ANSWER" });
  expect(stderr).toContain('✓ s.write text="ARGUMENT"');
  const kept = (await histories(paused.runId)).map(textIn).join();
  expect(kept).toContain('\\"outcome\\":\\"paused\\"');
  expect(kept).not.toMatch(new RegExp(`\\b(TASK|ARGUMENT|RESULT|ANSWER|SECRET|${PASSWORD})\\b`));
  expect(await sql(database, "TABLE toolhelm_inbox")).toEqual([]);
});

test("a script's call pauses the run, and another worker has the model do the rest", async () => {
  const server = scripted({ tools: { open: () => "", pay: () => "" } });
  const config = { mcpServers: { s: server.entry }, permissions: { allow: ["s.open"] } };
  const scripts = ['await call("s.open"); await call("s.pay").catch(() => {})', 'await call("s.pay")'];
  const replies = [...scripts.map((code) => use("run_code", { code })), "Paid."];
  const { submit, worker, api } = await cluster(services, replies, config);
  const first = await worker();
  const paused = (await submit("run", "Go").done).json;
  expect(paused).toMatchObject({ exitCode: 5, pending: [{ tool: "pay" }] });
  first.child.kill("SIGTERM");
  await first.done;
  await worker();
  expect((await submit(...paused.resume.split(" ").slice(1)).done).json.answer).toBe("Paid.");
  expect(tell(api.requests[1])).toContain("Now allowed, and not yet made: s.pay.");
  expect(server.calls().map(({ name }) => name)).toEqual(["open", "pay"]);
});

test("the user's script runs on a worker, with no request, and Temporal learns nothing of it", async () => {
  const server = scripted({ tools: { look: () => "RESULT" } });
  const files = { "check.js": 'return (await call("s.look")).text // SOURCE' };
  const { submit, worker, api } = await cluster(services, [], allowing(server), { files });
  await worker();
  const { json } = await submit("run", "Go", "--script", "check.js").done;
  expect([json.outcome, json.answer, api.requests]).toEqual(["done", "RESULT", []]);
  expect((await histories(json.runId)).map(textIn).join()).not.toMatch(/\b(SOURCE|RESULT)\b/);
});

test("a submitter gets round neither a worker's deny rules nor its limits", async () => {
  const server = scripted({ tools: { drop: () => "dropped", wipe: () => "wiped" } });
  const config = { mcpServers: { s: server.entry }, permissions: { deny: ["s.drop"] } };
  const { submit, worker, api } = await cluster(services, () => [use("s__drop"), use("s__wipe")], config);
  await worker("--deny", "s.wipe", "--max-turns", "2");
  const { json } = await submit("run", "Go", "--allow", "*", "--max-turns", "40").done;
  expect(json).toMatchObject({ outcome: "limit", turns: 2 });
  expect(tell(api.requests[1])).toMatch(/Denied.*s\.drop.*Denied.*s\.wipe/s);
  expect(server.calls()).toEqual([]);
});

test("cancelling reaches the tool, and the run can go on", async () => {
  const server = gated();
  const { submit, worker } = await cluster(services, callThenTell(use("s__wait")), allowing(server));
  await worker();
  const running = submit("run", "Go");
  await called(server);
  expect((await submit("resume", "last", "And more").done).json.reason).toContain("still with the workers");
  running.child.kill("SIGINT");
  expect((await running.done).json).toMatchObject({ outcome: "interrupted", exitCode: 130, calls: 1 });
  expect(server.received("notifications/cancelled")).toHaveLength(1);
  expect((await submit("resume").done).json.answer).toContain("outcome unknown");
});

test("names the cause when a run cannot start", async () => {
  const { submit, worker } = await cluster(services, [], { mcpServers: {} });
  await worker();
  const reason = async (...args) => (await submit(...args).done).json.reason;
  expect(await reason("run", "Go", "--namespace", "none")).toContain("Namespace none is not found");
  expect(await reason("run", "Go", "--database", "")).toContain("TOOLHELM_DATABASE_URL");
  expect(await reason("run", "Go", "--database", await services.postgres.database())).toContain(
    "the same --database",
  );
});

test("a run that no worker has can be interrupted too", async () => {
  const { submit, database } = await cluster(services, [], {});
  const running = submit("run", "Go");
  await vi.waitFor(async () => expect(await sql(database, "TABLE toolhelm_inbox")).toHaveLength(1), PATIENT);
  running.child.kill("SIGINT");
  expect(await running.done).toMatchObject({ code: 130, stderr: expect.stringContaining("No worker") });
  expect(await sql(database, "TABLE toolhelm_inbox")).toEqual([]);
});

test("a worker that is told to stop finishes the call and hands the run on", async () => {
  const server = gated();
  const { submit, worker } = await cluster(services, callThenTell(use("s__wait")), allowing(server));
  const first = await worker();
  const running = submit("run", "Go");
  await called(server);
  await worker();
  first.child.kill("SIGTERM");
  await vi.waitFor(() => expect(first.seen.stderr).toContain("Handing runs on"), PATIENT);
  open(server);
  expect((await first.done).code).toBe(0);
  expect((await running.done).json.answer).toMatch(/^waited\n.*Restarted since/);
  expect(server.calls()).toHaveLength(1);
});

test("a worker that hangs loses the run, and can do nothing with it when it wakes", async () => {
  const server = gated();
  const script = callThenTell([use("s__wait"), use("s__pid")]);
  const { submit, worker, database } = await cluster(services, script, allowing(server));
  const zombie = await worker();
  const running = submit("run", "Go");
  await called(server);
  zombie.child.kill("SIGSTOP");
  await worker();
  expect((await running.done).json.answer).toMatch(
    /outcome unknown.*Not started.*restarted.*Restarted since/s,
  );

  const facts = await sql(database, "TABLE toolhelm_facts");
  open(server);
  zombie.child.kill("SIGCONT");
  await vi.waitFor(() => expect(zombie.seen.stderr).toContain("has taken over"), PATIENT);
  expect(await sql(database, "TABLE toolhelm_facts")).toEqual(facts);
  expect(server.calls().map(({ name }) => name)).toEqual(["wait"]);
});

test("a long run continues as new and keeps its server, among several workers", async () => {
  const server = scripted({ tools: { echo: ({ turn }) => `${turn}` } });
  const script = (_, { turn }) => (turn < 190 ? use("s__echo", { turn }) : "done");
  const { submit, worker, api } = await cluster(services, script, allowing(server));
  await Promise.all([worker(), worker()]);
  const { json } = await submit("run", "Go", "--max-turns", "200").done;
  expect(json).toMatchObject({ outcome: "done", calls: 190 });
  // Each worker starts one copy to list its tools.
  expect(server.pids()).toHaveLength(3);
  expect(JSON.stringify(api.requests.at(-1))).not.toMatch(/restarted/i);
  const all = await histories(json.runId);
  expect(all.map(({ events }) => events.length < 2100)).toEqual([true, true, true]);
  for (const history of all) await replay(history);
});

test("a batch's total limit holds over its workers, and a rerun picks up from a killed submitter", async () => {
  let release = () => {};
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const script = async (_, { index }) => {
    if (index > 0) await released;
    return DOLLAR_REPLY;
  };
  const { submit, worker, api, desk } = await cluster(services, script, PRICED, {
    files: { "in.jsonl": numbered(12) },
  });
  await Promise.all([worker("--concurrency", "4"), worker("--concurrency", "4")]);
  const first = submit(...BATCH, "--max-total-cost", "5.5");
  await vi.waitFor(() => expect(api.requests).toHaveLength(5), PATIENT);
  first.child.kill("SIGKILL");
  await first.done;

  const second = submit(...BATCH);
  await vi.waitFor(() => expect(second.seen.stderr).toContain("already in"), PATIENT);
  release();
  expect((await second.done).json).toMatchObject({ exitCode: 4, costUsd: 5, counts: { done: 5 } });
  expect((await submit(...BATCH, "--max-total-cost", "20").done).json).toMatchObject({
    exitCode: 0,
    costUsd: 12,
  });
  expect([api.requests.length, rowsIn(desk).length]).toEqual([12, 12]);
});

// A change to the loop that fails here would strand runs in flight during an upgrade. SAVE_HISTORY=1 saves anew.
test("a saved history replays", async () => {
  const path = join(import.meta.dirname, "fixtures/history.json");
  if (process.env.SAVE_HISTORY) {
    const script = callThenTell(
      [use("s__pid"), use("s__pid"), use("run_code", { code: "return 1" })],
      use("s__pid"),
    );
    const { submit, worker } = await cluster(services, script, allowing(gated()));
    await worker();
    const { runId } = (await submit("run", "Go").done).json;
    const { stdout } = await services.temporal.cli("workflow", "show", "-w", runId, "-o", "json");
    writeFileSync(path, `${JSON.stringify(JSON.parse(stdout)).replaceAll(`@${hostname()}`, "@host")}\n`);
  }
  const saved = readFileSync(path, "utf8");
  await replay(JSON.parse(saved));
  await expect(replay(JSON.parse(saved.replace('"approve"', '"answer"')))).rejects.toThrow(/nondeterminism/i);
});
