// What the release with format 1 stored, opened by today's build. This needs git, to build that release.
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { createAgent } from "../../src/index.ts";
import { BATCH, DOLLAR_REPLY, jsonl, PATIENT, PRICED, rowsIn, taskOf } from "../batch/support.ts";
import { standIn, textOf, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";
import { guarded } from "../support/servers/oauth.ts";
import { useServices } from "./cluster.ts";
import { buildRelease } from "./release.ts";
import { sql } from "./servers.ts";

const built = folder();
const services = useServices();
vi.setConfig({ testTimeout: 150_000 });

beforeAll(() => {
  buildRelease(built);
});

/** Makes the call that the message spells out as JSON, and answers with its result. */
function obedient({ messages }) {
  const last = messages.findLast((message) => !textOf(message).startsWith("[toolhelm] Restarted"));
  const [result] = last.content;
  if (result.type === "tool_result" && textOf(result).includes("restarted after"))
    return messages.at(-2).content.flatMap(({ name, input }) => (name ? use(name, input) : []));
  return result.type === "tool_result" ? textOf(result).slice(0, 300) : use(...JSON.parse(textOf(last)));
}
const order = (...call) => JSON.stringify(call);

async function site(config, options = {}, script = obedient) {
  const api = await standIn(script);
  const place = project(config, { api, ...options });
  const old = (...args) =>
    new Promise((done) => {
      const child = execFile(
        process.execPath,
        [join(built, "dist/bin.cjs"), ...args],
        { cwd: place.dir, env: place.env },
        (error, stdout) => done({ code: error?.code ?? 0, stdout }),
      );
      // What a browser would do for a login.
      child.stderr.on("data", (text) => /^http\S+$/m.test(text) && fetch(/^http\S+$/m.exec(text)[0]));
      child.stdin.end();
    });
  return { ...place, api, old };
}

const server = () =>
  scripted({ tools: { write: () => "Written.", big: () => `${"x".repeat(30_000)} needle` } });

test.each(["files", "PostgreSQL"])("runs, results, notes and logins, with runs in %s", async (where) => {
  const env = where === "files" ? {} : { TOOLHELM_DATABASE_URL: await services.postgres.database() };
  const mcpServers = { s: server().entry, m: { builtin: "memory" }, web: (await guarded({})).entry };
  const { old, cli, api } = await site(
    { mcpServers, permissions: { allow: ["s.big", "m.*", "web.*"] } },
    { env },
  );
  expect((await old("login", "web", "--no-browser")).code).toBe(0);
  await old("run", order("m__remember", { text: "Likes plums" }));
  await old("run", order("s__big"));
  const { id } = api.requests.at(-1).messages[1].content.at(-1);
  expect((await old("resume", "last", order("s__write"))).code).toBe(5);

  expect((await cli("resume", "last", "--allow", "s.write")).stdout).toBe("Written.\n");
  expect((await cli("resume", "last", order("read_result", { id, pattern: "needle" }))).stdout).toContain(
    "needle",
  );
  expect((await cli("replay", "last")).code).toBe(0);
  expect((await cli("run", order("m__recall"))).stdout).toContain("Likes plums");
  expect((await cli("run", order("web__ping"))).stderr).toContain("✓ web.ping");
});

test('an "always" of a config file holds, and one of a settings object goes to one agent', async () => {
  const settings = { mcpServers: { s: server().entry } };
  const { dir, api } = await site(settings);
  Object.assign(process.env, api.env);
  const released = await import(/* @vite-ignore */ pathToFileURL(join(built, "dist/index.js")).href);
  const outcomeOf = async (make, config, approve?) => {
    const agent = make(config, { dir, approve });
    onTestFinished(() => agent.close());
    return (await agent.run(order("s__write"))).outcome;
  };
  const file = join(dir, "agent.config.json");
  for (const config of [file, settings]) await outcomeOf(released.createAgent, config, () => "always");
  const outcomes = [];
  for (const config of [file, settings, { ...settings, system: "Another." }, settings])
    outcomes.push(await outcomeOf(createAgent, config));
  expect(outcomes).toEqual(["done", "done", "paused", "done"]);
});

test("a batch that ran out of its total goes on, and repeats nothing", async () => {
  const tools = server();
  const tasks = Array.from({ length: 6 }, (_, n) =>
    JSON.stringify({ id: n, task: order("s__write", { n }) }),
  );
  const config = { mcpServers: { s: tools.entry }, permissions: { allow: ["s.*"] } };
  const { old, cli } = await site(config, { files: { "tasks.jsonl": tasks.join("\n") } });
  const batch = ["batch", "tasks.jsonl", "--out", "out.jsonl", "--concurrency", "1", "--max-total-cost"];
  expect((await old(...batch, "0.009")).code).toBe(4);
  expect((await cli(...batch, "5", "--json")).json).toMatchObject({ exitCode: 0, counts: { done: 6 } });
  expect(tools.calls()).toHaveLength(6);
});

/** A batch whose rows each write their task once, for two dollars. The API holds a reply while `held` says so. */
async function writers(where, tasks) {
  const tools = await scriptedHttp({ tools: { write: () => "Written." } });
  const gate = { held: (_turn) => false };
  const script = async (body, { turn }) => {
    while (gate.held(turn)) await sleep(20);
    return { ...DOLLAR_REPLY, content: turn === 0 ? use("s__write", { task: taskOf(body) }) : "Done." };
  };
  const database = where === "files" ? undefined : await services.postgres.database();
  const config = { ...PRICED, mcpServers: { s: { ...tools.entry, shared: true } } };
  const here = await site(config, { env: database && { TOOLHELM_DATABASE_URL: database } }, script);
  const setTasks = (...all) =>
    writeFileSync(join(here.dir, "in.jsonl"), jsonl(all.map((task, id) => ({ id, task }))));
  setTasks(...tasks);
  /** Gives the way to kill it. */
  const begin = (bin, ...args) => {
    const child = spawn(process.execPath, [bin, ...args], { cwd: here.dir, env: here.env, stdio: "ignore" });
    const closed = once(child, "close");
    const kill = () => child.kill("SIGKILL") && closed;
    onTestFinished(kill);
    return kill;
  };
  const written = () => tools.calls().map((call) => call.arguments.task);
  const asked = (n) => vi.waitFor(() => expect(here.api.requests).toHaveLength(n), PATIENT);
  return { ...here, database, gate, setTasks, begin, written, asked };
}

const OLD = join(built, "dist/bin.cjs");
const ALLOWED = [...BATCH, "--allow", "s.write", "--max-cost", "50"];

describe.each(["files", "PostgreSQL"])("a batch in %s", (where) => {
  test("that was finished stays so, and keeps its limit and spending for new rows", async () => {
    const { old, cli, read, setTasks, written } = await writers(where, ["a", "b"]);
    const { batch } = JSON.parse((await old(...ALLOWED, "--max-total-cost", "6.5")).stdout);
    const results = read("out.jsonl");
    expect((await cli(...ALLOWED)).json).toMatchObject({ exitCode: 0, batch, costUsd: 4 });
    expect(read("out.jsonl")).toBe(results);
    expect((await cli("runs", "--json")).json.batches).toMatchObject([{ batch, runs: 2 }]);

    setTasks("a", "b", "c", "d");
    const { json } = await cli(...ALLOWED, "--concurrency", "1");
    expect(json).toMatchObject({ exitCode: 4, costUsd: 6, counts: { done: 3 }, left: 1 });
    expect(written().sort()).toEqual(["a", "b", "c"]);
  });

  test("that was killed before its first result goes on, and counts the request that was cut off", async () => {
    const { cli, read, begin, gate, asked, written, api } = await writers(where, ["a", "b"]);
    gate.held = (turn) => turn === 1;
    const kill = begin(OLD, ...ALLOWED, "--max-total-cost", "4.5", "--concurrency", "1");
    await asked(2);
    await kill();
    gate.held = () => false;
    expect(read("out.jsonl")).toBe("");

    const { json } = await cli(...ALLOWED, "--concurrency", "1");
    expect([json, api.requests.length]).toMatchObject([{ exitCode: 4, costUsd: 3, counts: { done: 1 } }, 4]);
    expect((await cli(...ALLOWED, "--max-total-cost", "9")).json).toMatchObject({ exitCode: 0, costUsd: 4 });
    expect(written()).toEqual(["a", "b"]);
  });

  test("that is unfinished is not repeated for an empty file, and one that is finished is", async () => {
    const { old, cli, dir, written } = await writers(where, ["a", "b"]);
    const intoEmpty = () => {
      writeFileSync(join(dir, "new.jsonl"), "");
      return cli(...ALLOWED.map((arg) => (arg === "out.jsonl" ? "new.jsonl" : arg)));
    };
    await old(...BATCH);
    expect([(await intoEmpty()).json.reason, written()]).toEqual([
      expect.stringContaining("not finished"),
      [],
    ]);
    await old(...ALLOWED);
    expect((await intoEmpty()).code).toBe(0);
  });

  test("with a row redone knows which attempt was the later", async () => {
    const here = await writers(where, ["10", "12"]);
    const { old, cli, setTasks, written } = here;
    // The two rows have their attempts' ids in opposite orders.
    await old(...ALLOWED, "--concurrency", "1");
    setTasks("12", "10");
    await old(...ALLOWED, "--concurrency", "1", "--redo-changed");
    expect((await cli(...ALLOWED)).json).toMatchObject({ exitCode: 0, costUsd: 8 });

    setTasks("10", "10");
    expect((await cli(...ALLOWED)).json.reason).toContain("1 row has changed");
    expect((await cli(...ALLOWED, "--redo-changed")).json).toMatchObject({ exitCode: 0, costUsd: 10 });
    expect([written(), rowsIn(here).length]).toEqual([["10", "12", "12", "10", "10"], 2]);
  });
});

describe("a batch that was queued on Temporal with no worker", () => {
  async function queued() {
    const here = await writers("PostgreSQL", ["a", "b"]);
    const on = ["--temporal", services.temporal.address, "--queue", randomUUID()];
    const kill = here.begin(OLD, ...ALLOWED, "--max-total-cost", "3.5", ...on);
    await vi.waitFor(async () => {
      const inbox = await sql(here.database, "TABLE toolhelm_inbox");
      expect(inbox).toHaveLength(2);
      for (const { run } of inbox) await services.client.workflow.getHandle(run).describe();
    }, PATIENT);
    await kill();
    /** Returns once its flags hold. One row at a time, so the second stays as it was queued. */
    const rerun = async (...args) => {
      const stamp = () => statSync(join(here.dir, "out.jsonl")).size;
      const started = here.start([...args, "--concurrency", "1", ...on]);
      await vi.waitFor(() => expect(stamp()).toBeGreaterThan(0), PATIENT);
      return started;
    };
    const ended = () =>
      vi.waitFor(async () => {
        const ends = await sql(here.database, `SELECT FROM toolhelm_facts WHERE fact LIKE '%"type":"end"%'`);
        expect(ends).toHaveLength(2);
      }, PATIENT);
    return { ...here, on, rerun, ended, worker: () => here.begin(BIN, "worker", ...on) };
  }

  test("is carried out by today's workers, within its limit", async () => {
    const { worker, ended, cli, on, written, api } = await queued();
    worker();
    await ended();
    expect(api.requests).toHaveLength(3);
    const { json } = await cli(...ALLOWED, "--max-total-cost", "9", ...on);
    expect([json, written().sort()]).toMatchObject([{ exitCode: 0, costUsd: 4 }, ["a", "b"]]);
  });

  test.each(["queued", "in flight"])("loses a permission that a rerun leaves out, while %s", async (when) => {
    const { worker, rerun, gate, asked, written } = await queued();
    gate.held = () => true;
    if (when === "in flight") worker() && (await asked(2));
    const { done } = await rerun(...BATCH, "--max-cost", "50");
    if (when === "queued") worker() && (await asked(2));
    gate.held = () => false;
    expect([(await done).json.counts, written()]).toEqual([{ paused: 2 }, []]);
  });
});

test("eval recordings and baselines", async () => {
  const suite = { cases: [{ name: "reads", task: order("s__big"), expect: { called: "s.big" } }] };
  const config = { mcpServers: { s: server().entry }, permissions: { allow: ["s.*"] } };
  const { old, cli } = await site(config, { files: { "suite.json": suite } });
  expect((await old("eval", "suite.json", "--record", "--out", "baseline.json")).code).toBe(0);
  expect(await cli("eval", "suite.json", "--replay", "--baseline", "baseline.json")).toMatchObject({
    code: 0,
  });
});
