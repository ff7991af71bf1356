// What belongs to a user, or to one agent, stays theirs.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { createAgent, fileStore, memoryStore } from "../../src/index.ts";
import { agentWith } from "../support/agent.ts";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";
import { guarded } from "../support/servers/oauth.ts";
import { as, obedient, order } from "./support.ts";

const REFUND = order("s__refund");

async function shop(options = {}) {
  const server = await scriptedHttp({
    tools: { refund: (_, { request }) => `By ${request.headers["x-who"]}.` },
  });
  const config = {
    mcpServers: { s: { ...server.entry, headers: { "x-who": "the agent" } } },
    permissions: {},
  };
  return { server, config, ...(await agentWith(obedient, config, options)) };
}

test("one user's \"always\" is not another's, nor the agent's", async () => {
  const { agent } = await shop();
  await as(agent, { user: "ada" }, REFUND, { approve: () => "always" });
  const outcomes = [];
  for (const user of ["ada", "bo", "Ada", undefined])
    outcomes.push((await as(agent, { user }, REFUND)).outcome);
  expect(outcomes).toEqual(["done", "paused", "paused", "paused"]);
  await as(agent, {}, REFUND, { approve: () => "always" });
  expect((await as(agent, { user: "bo" }, REFUND)).outcome).toBe("paused");
});

test("a run opens only for its user, and by its whole id", async () => {
  const { agent } = await shop();
  const [ada, nobody] = [await as(agent, { user: "ada", id: "z" }, REFUND), await as(agent, {}, REFUND)];
  const newest = await as(agent, { user: "ada" }, REFUND);
  await as(agent, { user: "bo" }, REFUND);
  for (const options of [{ id: ada.runId, user: "bo" }, { id: ada.runId }, { id: nobody.runId, user: "ada" }])
    expect(await (await agent.session(options)).history()).toEqual([]);
  await expect(agent.resume(nobody.runId.slice(-8))).rejects.toThrow(/whole id/);
  expect((await agent.resume("last")).runId).toBe(nobody.runId);
  expect((await agent.session({ id: "last", user: "ada" })).id).toBe(newest.runId);
});

test("another's id is met as one that nobody has, even while its run is open or damaged", async () => {
  const ada = { id: "chat", user: "ada" };
  const seenBy = async (agent, { id, user }) => {
    const failure = (error) => error.message;
    const session = await agent.session({ id, user });
    const opened = [session.id, await session.history(), await session.send().catch(failure)];
    await session.close();
    const last = await agent.session({ id: "last", user }).catch(failure);
    return [...opened, last, await agent.resume(id).catch(failure)];
  };
  const dir = folder();
  const [used, empty] = [await shop({ store: fileStore(dir) }), await shop({ store: memoryStore() })];
  const open = await used.agent.session(ada);
  await open.send(REFUND);
  for (const state of ["open", "damaged"]) {
    if (state === "damaged") writeFileSync(join(dir, "runs", `${open.id}.jsonl`), "torn\n");
    for (const id of [ada.id, open.id])
      for (const user of ["bo", undefined])
        expect(await seenBy(used.agent, { id, user })).toEqual(await seenBy(empty.agent, { id, user }));
  }
});

test.each(["chat", "c".repeat(120)])("users and the agent each have a run of the id %s", async (id) => {
  const { agent } = await shop();
  const users = ["ada", undefined, "bo"];
  const started = [];
  for (const user of users) started.push(await as(agent, { id, user }, order("s__refund", { user })));
  for (const [n, user] of users.entries())
    for (const form of [id, started[n].runId])
      expect((await as(agent, { id: form, user })).pending).toEqual(started[n].pending);
  expect(new Set(started.map(({ runId }) => runId)).size).toBe(3);
});

test("a user's run that is on record under a plain id is still theirs alone", async () => {
  const dir = folder();
  const { agent } = await shop({ store: fileStore(dir) });
  const { runId, pending } = await as(agent, { id: "chat", user: "ada" }, REFUND);
  const path = (id) => join(dir, "runs", `${id}.jsonl`);
  writeFileSync(path("old"), readFileSync(path(runId), "utf8").replaceAll(runId, "old"));
  for (const user of ["bo", undefined])
    expect(await (await agent.session({ id: "old", user })).history()).toEqual([]);
  expect(await as(agent, { id: "old", user: "ada" })).toMatchObject({ runId: "old", pending });
});

test("the library's errors name no command", async () => {
  const { agent } = await shop({ store: memoryStore() });
  for (const fail of [() => agent.resume("last"), () => agent.resume("a b"), () => agent.run("")])
    await expect(fail()).rejects.toMatchObject({
      code: "usage",
      message: expect.not.stringContaining("toolhelm"),
    });
});

test("two agents whose settings differ share no approval and no last run", async () => {
  const dir = folder();
  const { agent, config } = await shop({ dir });
  const { runId } = await agent.run(REFUND, { approve: () => "always" });
  const [same, other] = [config, { ...config, system: "For Bo." }].map((settings) =>
    createAgent(settings, { dir }),
  );
  onTestFinished(() => Promise.all([same.close(), other.close()]));
  await expect(other.resume("last")).rejects.toThrow(/no recent run/);
  expect((await same.resume("last")).runId).toBe(runId);
  expect([(await same.run(REFUND)).outcome, (await other.run(REFUND)).outcome]).toEqual(["done", "paused"]);
});

test("a session's server takes the agent's place, for good, and its secret is hidden", async () => {
  const { agent, server } = await shop();
  const mcpServers = { s: { ...server.entry, headers: { "x-who": "ada-0123456789abcdef" } } };
  const paused = await as(agent, { user: "ada", mcpServers }, REFUND);
  const again = { id: paused.runId, user: "ada" };
  await expect(as(agent, again, undefined, { allow: ["s.*"] })).rejects.toThrow(/has its own "s"/);
  expect((await as(agent, { ...again, mcpServers }, undefined, { allow: ["s.*"] })).answer).toBe(
    "By [toolhelm-redacted:x-who].",
  );
  expect((await as(agent, { user: "bo" }, REFUND, { allow: ["s.*"] })).answer).toBe("By the agent.");
});

test("other servers stay shared, and a session's own end with it", async () => {
  const [common, own] = [scripted({ tools: { a: () => "a" } }), scripted({ tools: { b: () => "b" } })];
  const { agent } = await agentWith(obedient, { mcpServers: { common: common.entry } });
  for (const user of ["ada", "bo"])
    await as(agent, { user, mcpServers: { own: own.entry } }, order("common__a"));
  expect([common.pids().length, own.pids().length]).toEqual([1, 2]);
  await vi.waitFor(() => expect(own.pids().filter((pid) => existsSync(`/proc/${pid}/cwd`))).toEqual([]));
});

test("each user has a memory of their own", async () => {
  const { agent } = await agentWith(obedient, { mcpServers: { m: { builtin: "memory", shared: true } } });
  await as(agent, { user: "ada" }, order("m__remember", { text: "Likes plums" }));
  await as(agent, {}, order("m__remember", { text: "Likes figs" }));
  const recalled = [];
  for (const user of ["ada", "bo", undefined])
    recalled.push((await as(agent, { user }, order("m__recall"))).answer.match(/plums|figs/g));
  expect(recalled).toEqual([["plums"], null, ["figs"]]);
});

test("a login is its user's, and the store's", async () => {
  const home = folder();
  vi.stubEnv("TOOLHELM_HOME", home);
  const { entry } = await guarded({});
  const { agent, of } = await agentWith(obedient, { mcpServers: { s: entry } }, { store: memoryStore() });
  const authorize = async (url) => (await fetch(url, { redirect: "manual" })).headers.get("location");
  const how = { redirectUrl: "https://service.example/oauth", authorize };
  const outcomes = async () => {
    const seen = [];
    for (const user of ["ada", "bo", undefined])
      seen.push((await as(agent, { user }, order("s__ping"))).outcome === "done");
    return seen;
  };
  const [ada, nobody] = [await agent.session({ user: "ada" }), await agent.session()];
  await expect(ada.login("s", { ...how, authorize: async () => "/oauth?code=1&state=x" })).rejects.toThrow(
    /not the address/,
  );
  const other = await agent.session({ user: "ada" });
  expect((await other.send(order("s__ping"))).outcome).toBe("unavailable");
  await ada.login("s", how);
  expect((await other.send()).answer).toBe("pong");
  expect(await outcomes()).toEqual([true, false, false]);
  await nobody.login("s", how);
  expect(await ada.logout("s")).toBe(true);
  expect((await other.send(order("s__ping"))).outcome).toBe("unavailable");
  expect(of("notice").at(-1).text).toContain("session.login");
  expect(await outcomes()).toEqual([false, false, true]);
  const abandoned = ada.login("s", { ...how, authorize: () => new Promise(() => {}) });
  await Promise.all([expect(abandoned).rejects.toThrow(/abort/), ada.close()]);
  expect(readdirSync(home)).toEqual([]);
  vi.unstubAllEnvs();
});

test("and neither the files server nor a replay mixes them up", async () => {
  const mcpServers = { m: { builtin: "memory", args: ["notes"] }, f: { builtin: "files", trust: true } };
  const api = await standIn(obedient);
  const { dir, state, cli } = project({ mcpServers, permissions: { allow: ["m.*"] } }, { api });
  Object.assign(process.env, api.env);
  const agent = createAgent(join(dir, "agent.config.json"), { store: fileStore(state) });
  onTestFinished(() => agent.close());
  const { runId } = await as(agent, { user: "ada" }, order("m__remember", { text: "Likes plums" }));
  expect((await cli("replay", runId, "--live-tools")).stdout).toContain("+Already saved");
  expect((await cli("call", "m.recall")).stdout).not.toContain("plums");
  expect((await as(agent, { user: "bo" }, order("f__search", { pattern: "plum[s]" }))).answer).toMatch(
    /^No lines match/,
  );
});

test("an \"always\" for a session's server is none for the agent's", async () => {
  const { agent, server } = await shop();
  await as(agent, { user: "ada", mcpServers: { s: server.entry } }, REFUND, { approve: () => "always" });
  expect((await as(agent, { user: "ada" }, REFUND)).outcome).toBe("paused");
});

test("a file store inside the project is out of the files server's reach", async () => {
  const dir = folder();
  const config = { mcpServers: { f: { builtin: "files", args: ["."], trust: true } } };
  const { agent } = await agentWith(obedient, config, { dir, store: fileStore(join(dir, "state")) });
  const { runId } = await as(agent, { user: "ada" }, order("f__list", { path: "." }));
  const path = `state/runs/${runId}.jsonl`;
  const { answer } = await as(agent, { user: "bo" }, order("f__read", { path }));
  expect(existsSync(join(dir, path))).toBe(true);
  expect(answer).not.toContain('"user":"ada"');
});

test("and so is another agent's store, even one that is made later", async () => {
  const dir = folder({ "app/a.txt": "" });
  const over = async (root) => {
    const mcpServers = { f: { builtin: "files", args: [root] } };
    const permissions = { allow: ["f.*", "f.delete"] };
    const { agent } = await agentWith(obedient, { mcpServers, permissions }, { dir });
    return async (tool, args) => (await as(agent, { user: "bo" }, order(`f__${tool}`, args))).answer;
  };
  const call = await over(".");
  expect(await call("list", { path: "app" })).toContain("a.txt");
  const { agent } = await shop({ store: fileStore(join(dir, "app/state")) });
  const { runId } = await as(agent, { user: "ada" }, REFUND);
  const path = `app/state/runs/${runId}.jsonl`;
  expect(await call("search", { pattern: "ada" })).toMatch(/^No lines match/);
  expect(await call("read", { path })).toContain("out of reach");
  expect(await call("write", { path: "app/.toolhelm-store", content: "" })).toContain("out of reach");
  expect(await call("move", { from: "app", to: "b" })).toContain("protected");
  expect(await call("delete", { path: "app", recursive: true })).toContain("protected");
  expect(await call("copy", { from: "app", to: "b" })).toContain("(1 file)");
  expect(await (await over("app/state"))("search", { pattern: "ada" })).not.toContain(runId);
});

test('a user\'s "always" outlasts a rotated secret, and holds for no server with other settings', async () => {
  const [store, { server }] = [memoryStore(), await shop()];
  const key = (mode, end) => `Bearer sk_${mode}_0123456789abcdef${end}`;
  const usual = { "x-mode": "test", Authorization: key("test", 1), "x-api-key": "0123456789abcdef" };
  const outcomeWith = async (headers, more?) => {
    const config = {
      mcpServers: { s: { ...server.entry, headers: { ...usual, ...headers } } },
      permissions: {},
    };
    const { agent } = await agentWith(obedient, config, { store });
    return (await as(agent, { user: "ada" }, REFUND, more)).outcome;
  };
  await outcomeWith({}, { approve: () => "always" });
  expect(await outcomeWith({ Authorization: key("test", 2), "x-api-key": "fedcba9876543210" })).toBe("done");
  process.env.LIVE_KEY = "00112233445566778899";
  for (const headers of [
    { "x-mode": "live" },
    { Authorization: key("live", 1) },
    { "x-api-key": "${LIVE_KEY}" },
  ])
    expect(await outcomeWith(headers)).toBe("paused");
  expect(await outcomeWith({})).toBe("done");
});

test("a closed session's history is never that of another run under its id", async () => {
  const store = memoryStore();
  const { agent } = await shop({ store });
  const [empty, used] = [await agent.session({ id: "a" }), await agent.session({ id: "b" })];
  await used.send(REFUND);
  await Promise.all([empty.close(), used.close()]);
  expect(await used.history()).toHaveLength(2);
  await store.remove("b");
  for (const session of [empty, used]) {
    const journal = await store.open(session.id);
    const facts = [
      { type: "run", id: session.id, user: "eve" },
      { type: "user", content: [{ type: "text", text: "Private" }] },
    ];
    await journal.append(facts, false);
    expect(await session.history()).toEqual([]);
  }
});
