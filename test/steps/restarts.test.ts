// A server that restarts forgets what the model set up on it, so a write chosen before then must not land elsewhere.
import { expect, test, vi } from "vitest";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

const tools = {
  use: ({ name }, { state }) => {
    state.database = name;
    return "ok";
  },
  clear: (_, { state, record }) => {
    record({ cleared: state.database ?? "main" });
    return "cleared";
  },
  count: { annotations: { readOnlyHint: true }, run: (_, { state }) => state.database ?? "main" },
  crash: () => process.exit(1),
};
const cleared = ({ log }) => log().flatMap((entry) => entry.cleared ?? []);
const staging = () => use("db__use", { name: "staging" });
const clear = (table = "orders") => use("db__clear", { table });
const TOLD = 'Restarted since you last used it: \\"db\\"';
const HELD = expect.stringMatching(/^Not started: the server "db" restarted.*It had no effect/s);
const timesTold = (body) => JSON.stringify(body.messages).split(TOLD).length - 1;

async function paused(script, settings = {}, ask = ["db.clear"]) {
  const db = scripted({ tools });
  const api = await standIn(script);
  const permissions = { allow: ["db.use"], ask };
  const place = project({ mcpServers: { db: { ...db.entry, ...settings } }, permissions }, { api });
  expect(await place.cli("run", "go")).toMatchObject({ code: 5 });
  return { db, api, ...place };
}

test("a write that waited for approval is not sent to a new process, and its approval holds once", async () => {
  const { db, api, cli } = await paused([staging(), clear(), staging(), clear(), clear()]);
  expect(await cli("resume", "last", "--allow", "db.clear")).toMatchObject({ code: 5 });
  expect(resultsIn(api.requests[2])).toMatchObject([{ isError: true, text: HELD }]);
  expect(api.requests.map(timesTold)).toEqual([0, 0, 1, 1, 1]);
  expect(cleared(db)).toEqual(["staging"]);
});

test("the run replays, also on live servers", async () => {
  const { cli } = await paused([staging(), clear(), staging(), clear(), "Done."], {}, []);
  expect(await cli("resume", "last", "--allow", "db.clear")).toMatchObject({ code: 0 });
  expect(await cli("replay", "last")).toMatchObject({ code: 0 });
  expect(await cli("replay", "last", "--live-tools", "--allow", "db.*")).toMatchObject({ code: 0 });
});

test("the approval is not for other arguments, or for two calls", async () => {
  const { db, cli } = await paused([staging(), clear(), [clear("users"), clear(), clear()]]);
  const { json } = await cli("resume", "last", "--allow", "db.clear", "--json");
  expect(json.pending.map(({ args }) => args.table)).toEqual(["users", "orders"]);
  expect(cleared(db)).toEqual([]);
});

test("a server that is said to keep no state gets the write at once", async () => {
  const { db, api, cli } = await paused([staging(), clear(), "Done."], { stateless: true });
  expect(await cli("resume", "last", "--allow", "db.clear")).toMatchObject({ code: 0 });
  expect([cleared(db).length, timesTold(api.requests.at(-1))]).toEqual([1, 0]);
});

test("so does one that the run had not used", async () => {
  const { db, cli } = await paused([clear(), "Done."]);
  expect(await cli("resume", "last", "--allow", "db.clear")).toMatchObject({ code: 0 });
  expect(cleared(db)).toEqual(["main"]);
});

test("and one that has run since before the pause", async () => {
  const db = scripted({ tools });
  const config = { mcpServers: { db: db.entry }, permissions: { allow: ["db.use"] } };
  const { agent } = await agentWith([staging(), clear(), "Done."], config);
  const { runId } = await agent.run("go");
  expect(await agent.resume(runId, { allow: ["db.clear"] })).toMatchObject({ outcome: "done" });
  expect(cleared(db)).toEqual(["staging"]);
});

test("with a new message the model is told first, and loses no turn", async () => {
  const db = scripted({ tools });
  const api = await standIn([staging(), "Chosen.", [staging(), clear()], "Done."]);
  const { cli } = project({ mcpServers: { db: db.entry } }, { api });
  await cli("run", "choose", "--allow", "db.*");
  expect(await cli("resume", "last", "now clear")).toMatchObject({ code: 0 });
  expect(api.requests.map(timesTold)).toEqual([0, 0, 1, 1]);
  expect(cleared(db)).toEqual(["staging"]);
});

test("after a crash, the rest of the round's writes are held back, and a read between them changes nothing", async () => {
  const db = scripted({ tools });
  const round = [use("db__crash", {}), use("db__count", {}), clear()];
  const config = { mcpServers: { db: { ...db.entry, trust: true } } };
  const { agent, results } = await agentWith([staging(), round, [staging(), clear()], "Done."], config);
  await agent.run("go");
  expect(results(2).slice(1)).toMatchObject([
    { text: expect.stringMatching(/^main.*restarted/s) },
    { text: HELD },
  ]);
  expect(cleared(db)).toEqual(["staging"]);
});

test("a script is stopped even at a read, since no model would see where its data came from", async () => {
  const db = scripted({ tools });
  const code = `await call("db.use", { name: "staging" });
    await call("db.crash", {}).catch(() => {});
    return (await call("db.count", {})).text;`;
  const config = { mcpServers: { db: { ...db.entry, trust: true } } };
  const { agent, results } = await agentWith([use("run_code", { code }), "Done."], config);
  await agent.run("go");
  expect(results()).toMatchObject([{ isError: true, text: expect.stringContaining('"db" restarted') }]);
  expect(db.calls().map(({ name }) => name)).toEqual(["use", "crash"]);
});

test("a write is not sent again into a new HTTP session, and a person is asked about it once", async () => {
  const db = await scriptedHttp({ tools });
  const approve = vi.fn(() => {
    db.sessions.clear();
    return true;
  });
  const config = { mcpServers: { db: db.entry }, permissions: { allow: ["db.use"] } };
  const { agent, results } = await agentWith([staging(), clear(), clear(), "Done."], config, { approve });
  await agent.run("go");
  expect([results(2), results(3)]).toMatchObject([[{ text: HELD }], [{ isError: false }]]);
  expect([db.calls().length, approve.mock.calls.length]).toEqual([2, 1]);
});

test("an HTTP server with no session has nothing to lose", async () => {
  const db = await scriptedHttp({ era: "modern", tools });
  const api = await standIn([staging(), clear(), "Done."]);
  const { cli } = project({ mcpServers: { db: db.entry } }, { api });
  await cli("run", "go", "--allow", "db.use");
  expect(await cli("resume", "last", "--allow", "db.clear")).toMatchObject({ code: 0 });
  expect([cleared(db).length, timesTold(api.requests.at(-1))]).toEqual([1, 0]);
});

test("a call that was in flight when the host was killed counts as a use", async () => {
  const db = scripted({ tools: { ...tools, use: (_, { never }) => never } });
  const api = await standIn([[staging(), clear()], "Done."]);
  const { start, cli } = project({ mcpServers: { db: db.entry } }, { api });
  const { child, done } = start(["run", "go", "--allow", "db.*"]);
  await vi.waitFor(() => expect(db.calls()).toHaveLength(1), 20_000);
  child.kill("SIGKILL");
  await done;
  await cli("resume", "last");
  expect(resultsIn(api.requests.at(-1))[1].text).toEqual(HELD);
  expect(cleared(db)).toEqual([]);
});
