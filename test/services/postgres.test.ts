import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { attemptId, rowKey } from "../../src/store/batches.ts";
import { PostgresStore } from "../../src/store/postgres-store.ts";
import { BATCH, DOLLAR_REPLY, never, numbered, PATIENT, PRICED, rowsIn } from "../batch/support.ts";
import { all, header, note, opened, storeContract } from "../journal/store-contract.ts";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { PASSWORD, sql, startPostgres } from "./servers.ts";

const postgres = await startPostgres();
afterAll(postgres.stop);

async function connect(url) {
  const store = await PostgresStore.connect(url);
  onTestFinished(() => store.close());
  return store;
}

async function twoStores() {
  const url = await postgres.database();
  return [url, ...(await Promise.all([connect(url), connect(url)]))];
}

describe("in PostgreSQL", () => storeContract(async () => connect(await postgres.database())));

test("a writer that lost its lock cannot write once another has the run", async () => {
  const [url, zombie, heir] = await twoStores();
  const stale = await opened(zombie, "a");
  await stale.append([header("a")], true);
  await expect(heir.open("a")).rejects.toThrow("in use");
  const fresh = await vi.waitFor(async () => {
    await sql(url, "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'");
    return opened(heir, "a");
  }, PATIENT);

  await expect(stale.append([note(1, "stale")], true)).rejects.toThrow("taken over");
  await fresh.append([note(1)], true);
  await expect(fresh.append([note(1, "out of place")], true)).rejects.toThrow("taken over");
  await stale.close();
  expect(await all(zombie.read("a"))).toEqual([header("a"), note(1)]);
  expect(await zombie.isOpen("a")).toBe(true);
});

test("a writer sits out a crash of the server, and takes its lock back", async () => {
  const [, store, other] = await twoStores();
  const journal = await opened(store, "a");
  await journal.append([header("a")], true);
  await postgres.crash();
  const appending = journal.append([note(1)], true);
  await postgres.start();
  await appending;
  // As when the answer to a statement is lost, and it is sent again.
  await journal.append([note(1)], true);
  expect(await all(other.read("a"))).toEqual([header("a"), note(1)]);
  await vi.waitFor(async () => expect(await other.isOpen("a")).toBe(true), PATIENT);
});

test("500 open runs use five connections", async () => {
  const url = await postgres.database();
  const store = await connect(url);
  const ids = Array.from({ length: 500 }, (_, i) => `run-${i}`);
  await Promise.all(ids.map(async (id) => (await opened(store, id)).append([header(id)], true)));
  const mine = "application_name = 'toolhelm' AND datname = current_database()";
  expect(await sql(url, `SELECT FROM pg_stat_activity WHERE ${mine}`)).toHaveLength(5);
  expect(await store.ids()).toHaveLength(500);
});

test("one budget holds over two processes and a restart, and a dead holder's dollars stay counted", async () => {
  const [, one, two] = await twoStores();
  const record = await one.createBatch();
  await record.configure({}, 10);
  const [a, b] = ["a", "b"].map((row) => attemptId(record.id, rowKey(row), "00000000"));
  const [journal] = [await opened(one, a), await opened(two, b)];
  const [first, second] = [(await one.joinBatch(a)).budget, (await two.joinBatch(b)).budget];

  expect(await first.hold(6)).toBe(6);
  const waiting = second.hold(6);
  await postgres.crash();
  await postgres.start();
  await sleep(1500);
  first.settle(6, 1);
  expect(await waiting).toBe(6);
  second.settle(6, 2);
  expect(await first.hold(4)).toBe(4);
  await journal.close();
  expect(await second.hold(6)).toBe(3);
  expect(await record.spending()).toEqual({ totalUsd: 10, spentUsd: 3, lostUsd: 4 });
});

test("a writer sits out a read-only server", async () => {
  const [, store] = await twoStores();
  const journal = await opened(store, "a");
  await postgres.readOnly(true);
  const appending = journal.append([header("a")], true);
  await sleep(500);
  expect(await all(store.read("a"))).toEqual([]);
  await postgres.readOnly(false);
  await appending;
  expect(await all(store.read("a"))).toEqual([header("a")]);
});

test("a run goes on from another machine, and a batch buries no run", async () => {
  const api = await standIn((_, { turn }) => `answer ${turn}`);
  const env = { TOOLHELM_DATABASE_URL: await postgres.database() };
  const here = project({ mcpServers: {} }, { api, env, files: { "in.jsonl": numbered(3) } });
  const { runId } = (await here.cli("run", "Hello", "--json")).json;
  expect((await here.cli(...BATCH)).json.costUsd).toBeCloseTo(
    rowsIn(here).reduce((sum, row) => sum + row.costUsd, 0),
    6,
  );

  const there = project({ mcpServers: {} }, { api });
  const args = ["--database", env.TOOLHELM_DATABASE_URL, "-c", "agent.config.json", "--json"];
  const listed = (await there.cli("runs", ...args)).json;
  expect(listed).toMatchObject({ runs: [{ runId, outcome: "done" }], batches: [{ runs: 3 }] });
  const { batch } = listed.batches[0];
  expect((await there.cli("runs", batch, "--prune", ...args)).json.removed).toEqual([batch]);
  expect((await there.cli("runs", ...args)).json).toMatchObject({ total: 1, batches: [] });
  expect((await there.cli("show", runId, ...args)).stdout).toContain("answer 0");
  expect((await there.cli("resume", runId, "More", ...args)).json).toMatchObject({
    runId,
    answer: "answer 1",
  });
  expect(JSON.stringify(await sql(env.TOOLHELM_DATABASE_URL, "TABLE toolhelm_facts"))).not.toContain(
    PASSWORD,
  );
});

test.each(["files", "PostgreSQL"])("Ctrl-C loses none of the total limit, in %s", async (where) => {
  let hang = true;
  const api = await standIn((_, { index }) => (hang && index > 0 ? never : DOLLAR_REPLY));
  const env = where === "files" ? {} : { TOOLHELM_DATABASE_URL: await postgres.database() };
  const here = project(PRICED, { api, env, files: { "in.jsonl": numbered(100) } });
  const first = here.start([...BATCH, "--concurrency", "100", "--max-total-cost", "3.5"]);
  await vi.waitFor(() => expect(api.requests).toHaveLength(3), PATIENT);
  first.child.kill("SIGINT");
  expect((await first.done).code).toBe(130);
  hang = false;
  expect((await here.cli(...BATCH)).json).toMatchObject({ exitCode: 4, costUsd: 3, counts: { done: 3 } });
});

test("no error shows the password", async () => {
  const url = await postgres.database();
  const here = project({ mcpServers: {} });
  for (const [flag, message] of [
    [`--database=${url.replace(PASSWORD, `${PASSWORD}x`)}`, "password authentication failed"],
    [`--database=${url}_none`, "does not exist"],
    [`--database=${url.replace("agent:", "127.0.0.1:9/")}`, "must look like"],
    [`--database=${url.replace("postgres://", "")}`, "must look like"],
    [`--databse=${url}`, "unknown option"],
  ]) {
    const { stdout, stderr } = await here.cli("resume", flag, "--json");
    expect(stderr).toContain(message);
    expect(stdout + stderr).not.toContain(PASSWORD);
  }
});
