// Workers as their operators meet them: whether they start, their health, and what they share.
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createAgent, postgresStore } from "../../src/index.ts";
import { PATIENT, taskOf } from "../batch/support.ts";
import { resultsOf, textOf, use } from "../support/api/vitest.ts";
import { scripted } from "../support/servers/index.ts";
import { guarded } from "../support/servers/oauth.ts";
import { useServices } from "./cluster.ts";
import { fleet, relay } from "./fleet.ts";
import { sql } from "./servers.ts";

const services = useServices();
vi.setConfig({ testTimeout: 180_000 });

const counting = (answer) => ({ pages: { "/v1/messages/count_tokens": answer } });
const callThenTell =
  (name) =>
  (body, { turn }) =>
    turn === 0 ? use(name) : textOf(resultsOf(body)[0]);

test.each([
  ["no key", { input_tokens: 1 }, { ANTHROPIC_API_KEY: "" }, /No Anthropic API key is set/],
  ["a refused key", { status: 401, message: "invalid x-api-key" }, {}, /401: invalid x-api-key/],
  ["an unknown model", { status: 404, message: "model: claude-sonnet-5-6" }, {}, /Check the model's name/],
])("a worker with %s does not start", async (_, answer, env, words) => {
  const { onQueue } = await fleet(services, [], {}, counting(answer));
  const { code, stderr } = await onQueue(["worker"], env).done;
  expect([code, stderr]).toEqual([2, expect.stringMatching(words)]);
});

test("one starts whose API is overloaded or gone, or whose gateway cannot count", async () => {
  let status = 529;
  const { api, worker, run } = await fleet(
    services,
    ["Hello."],
    {},
    counting(() => ({ status })),
  );
  const gone = await worker([], { ANTHROPIC_BASE_URL: "http://127.0.0.1:9" });
  expect((await gone.stop()).stderr).toMatch(/The model does not answer.*ECONNREFUSED/);
  expect((await worker()).seen.stderr).toMatch(/The model does not answer.*529/);
  status = 404;
  expect((await worker()).seen.stderr).not.toMatch(/does not answer|Health/);
  expect(api.refused.splice(0)).toEqual([expect.stringContaining("at least one message")]);
  expect((await run("go")).code).toBe(0);
});

test("health follows Temporal, PostgreSQL and the key, and tells of a drain", async () => {
  const reply = gate();
  let counted = { input_tokens: 1 };
  const f = await fleet(
    services,
    () => reply.promise,
    {},
    counting(() => counted),
  );
  const database = new URL(f.database);
  const [temporal, postgres] = [
    await relay(services.temporal.address.split(":")[1]),
    await relay(database.port),
  ];
  database.host = postgres.address;
  const env = { TOOLHELM_TEMPORAL: temporal.address, TOOLHELM_DATABASE_URL: database.href };
  const worker = f.onQueue(["worker", "--health", "0"], env);
  const origin = await vi.waitFor(() => /http:\/\/127\.0\.0\.1:\d+/.exec(worker.seen.stderr)[0], PATIENT);
  const ask = async (path) => {
    const response = await fetch(origin + path);
    return { code: response.status, ...(await response.json()) };
  };
  const becomes = (report) => vi.waitFor(async () => expect(await ask("/health")).toEqual(report), PATIENT);
  const failsWhile = async (name, set) => {
    await set(true);
    await becomes({ code: 503, status: "unhealthy", failing: [name] });
    expect((await ask("/live")).code).toBe(200);
    await set(false);
    await becomes({ code: 200, status: "ok" });
  };
  expect(await ask("/health")).toEqual({ code: 503, status: "starting" });
  await becomes({ code: 200, status: "ok" });
  expect(await f.onQueue(["worker", "--health", new URL(origin).host]).done).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("EADDRINUSE"),
  });

  await failsWhile("temporal", (down) => temporal.setUp(!down));
  await failsWhile("database", (down) => postgres.setUp(!down));
  await failsWhile("database", async (on) => {
    await sql(f.database, `ALTER SYSTEM SET default_transaction_read_only = ${on}`);
    await sql(f.database, "SELECT pg_reload_conf()");
  });
  await failsWhile("model", (revoked) => {
    counted = revoked ? { status: 401 } : { input_tokens: 1 };
  });
  expect(worker.seen.stderr).toMatch(/Unhealthy: database.*read-only[\s\S]*Unhealthy: model.*401/);

  const running = f.run("go");
  await vi.waitFor(() => expect(f.api.requests).toHaveLength(1), PATIENT);
  worker.child.kill();
  await becomes({ code: 503, status: "draining" });
  reply.resolve("Hello.");
  expect((await worker.done).code).toBe(0);
  await f.worker();
  expect([(await running).json.answer, f.api.requests.length]).toEqual(["Hello.", 1]);
});

test("one worker's 429 holds back another", async () => {
  const times = {};
  const script = (body, { index }) => {
    times[taskOf(body)] ??= performance.now();
    return index === 0 ? { status: 429, headers: { "retry-after": "20" } } : "ok";
  };
  const { worker, run, database } = await fleet(services, script);
  // Each takes one run, so the second run must go to the worker that met no 429.
  await Promise.all([1, 2].map(() => worker(["--concurrency", "1"])));
  const waits = () => sql(database, "SELECT FROM toolhelm_records WHERE key LIKE 'waits/%'");
  const first = run("first");
  await vi.waitFor(async () => expect(await waits()).toHaveLength(1), PATIENT);
  expect([(await run("second")).code, (await first).code]).toEqual([0, 0]);
  expect(times.second - times.first).toBeGreaterThanOrEqual(20_000);
  await vi.waitFor(async () => expect(await waits()).toEqual([]), PATIENT);
});

test("a standing approval, and taking it back, reach workers that are running", async () => {
  const mcpServers = { s: scripted({ tools: { write: () => "written" } }).entry };
  const { api, database, site, start, worker, run } = await fleet(services, callThenTell("s__write"), {
    mcpServers,
  });
  const first = await worker();
  expect((await run("go")).code).toBe(5);

  Object.assign(process.env, api.env);
  const agent = createAgent(join(site.dir, "agent.config.json"), { store: postgresStore(database) });
  await agent.run("go", { approve: () => "always" }).finally(() => agent.close());
  expect((await run("go")).json.answer).toBe("written");
  await first.stop();
  await worker();
  expect((await run("go")).json.answer).toBe("written");
  expect((await start(["tools", "--forget", "s.*"]).done).code).toBe(0);
  expect((await run("go")).code).toBe(5);
});

test("workers share a login, renew it once between them, and follow a new one", async () => {
  const { entry, issuer, grants } = await guarded();
  const config = { mcpServers: { s: { ...entry, shared: true } }, permissions: { allow: ["s.*"] } };
  // A pair of runs is answered together, so each worker has one.
  let pair = { count: 0, ...gate() };
  const script = async (body, turn) => {
    const { promise, resolve } = pair;
    if (++pair.count === 2) {
      pair = { count: 0, ...gate() };
      resolve();
    }
    await promise;
    return callThenTell("s__ping")(body, turn);
  };
  const { site, start, worker, run } = await fleet(services, script, config);
  const BROWSER = join(site.dir, "browser");
  writeFileSync(BROWSER, `#!${process.execPath}\nfetch(process.argv[2]);\n`);
  chmodSync(BROWSER, 0o755);
  const logIn = async () => expect((await start(["login", "s"], { BROWSER }).done).code).toBe(0);
  const answers = async () => (await Promise.all([run("a"), run("b")])).map(({ json }) => json.answer);

  await logIn();
  await Promise.all([1, 2].map(() => worker(["--concurrency", "1"])));
  expect(await answers()).toEqual(["pong", "pong"]);
  issuer.access.clear();
  expect([await answers(), grants("refresh_token").length]).toEqual([["pong", "pong"], 1]);

  // The issuer still honours the access token, so only the store can tell the workers.
  await start(["logout", "s"]).done;
  expect(await answers()).toEqual(Array(2).fill(expect.stringContaining("toolhelm login s")));
  await logIn();
  expect(await answers()).toEqual(["pong", "pong"]);
});

function gate() {
  let resolve: (value?: unknown) => void;
  const promise = new Promise((done) => {
    resolve = done;
  });
  return { promise, resolve };
}
