import { expect, test } from "vitest";
import { createAgent } from "../../src/index.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { scripted, scriptedHttp } from "../support/servers/index.ts";

const tools = () => ({
  read: { annotations: { readOnlyHint: true }, run: () => "text" },
  write: { description: "Writes.", run: () => "written" },
});
const twoWrites = (_, { turn }) => (turn < 2 ? use("s__write", { n: turn }) : "done");

async function setUp(script, { trust = false, ...config } = {}, options = {}) {
  const server = await scriptedHttp({ tools: tools() });
  const made = await agentWith(
    script,
    { mcpServers: { s: { ...server.entry, trust } }, permissions: {}, ...config },
    options,
  );
  return { ...made, called: () => server.calls().map(({ name }) => name) };
}

test.each([
  [false, "paused"],
  [true, "done"],
])("with trust %s, a read-only tool ends the run as %s", async (trust, outcome) => {
  const { agent } = await setUp([use("s__read", {}), "done"], { trust });
  expect((await agent.run("go")).outcome).toBe(outcome);
});

test("a paused run resumes with the same calls, without asking the model again", async () => {
  const { agent, api, called } = await setUp([[use("s__write", { n: 1 }), use("s__read", {})], "done"], {
    trust: true,
  });
  const paused = await agent.run("go");
  expect(paused.pending).toMatchObject([{ server: "s", tool: "write", args: { n: 1 } }]);
  expect(called()).toEqual([]);
  expect((await agent.resume(paused.runId)).outcome).toBe("paused");
  expect((await agent.resume(paused.runId, { allow: ["s.write"] })).outcome).toBe("done");
  expect(called()).toEqual(["write", "read"]);
  expect(api.requests).toHaveLength(2);
});

test("a call's id decides that call alone", async () => {
  const { agent, results } = await setUp([
    [use("s__write", { n: 1 }), use("s__write", { n: 2 })],
    use("s__write", {}),
  ]);
  const { pending } = await agent.run("go");
  expect((await agent.resume("last", { allow: [pending[0].id], deny: [pending[1].id] })).outcome).toBe(
    "paused",
  );
  expect(results().map(({ isError }) => isError)).toEqual([false, true]);
});

test("a new message on a paused run goes ahead of its calls", async () => {
  const { agent, api, called, results } = await setUp([use("s__write", {}), "stopped"]);
  await agent.run("go");
  expect((await agent.resume("last", "no, stop")).answer).toBe("stopped");
  expect(results()[0].text).toContain("Not started");
  expect(api.requests[1].messages.at(-1).content).toEqual([{ type: "text", text: "no, stop" }]);
  expect(called()).toEqual([]);
});

test.each([
  ["once", 4],
  ["run", 2],
  ["always", 1],
])('"%s" is asked %i times over two runs of two calls', async (choice, times) => {
  const asked = [];
  const approve = (call) => asked.push(call) && choice;
  const { agent, called } = await setUp(twoWrites, {}, { approve });
  await agent.run("go");
  await agent.run("go");
  expect(asked).toHaveLength(times);
  expect(called()).toHaveLength(4);
});

test.each([{ deny: "not on Fridays" }, false, undefined, "maybe"])(
  "the answer %o is a no",
  async (answer) => {
    const { agent, called, results } = await setUp(
      [use("s__write", {}), "done"],
      {},
      { approve: () => answer },
    );
    await agent.run("go");
    expect(results()).toMatchObject([
      { isError: true, text: expect.stringContaining(answer?.deny ?? "Denied by the user") },
    ]);
    expect(called()).toEqual([]);
  },
);

test("ask beats --allow, and deny beats a resume's --allow", async () => {
  const { agent, called } = await setUp(twoWrites, { permissions: { ask: ["s.write"] } });
  expect((await agent.run("go", { allow: ["s.*"] })).outcome).toBe("paused");
  expect((await agent.resume("last", { allow: ["s.*"], deny: ["s.write"] })).outcome).toBe("incomplete");
  expect(called()).toEqual([]);
});

test("a dry run makes only trusted read-only calls, and lists the rest", async () => {
  const script = [
    [
      use("s__read", {}),
      use("s__write", { n: 1 }),
      use("run_code", { code: 'await call("s.write", {n: 2})' }),
    ],
    "done",
  ];
  const { agent, called } = await setUp(script, { trust: true, permissions: { allow: ["*"] } });
  const { skipped } = await agent.run("go", { dryRun: true });
  expect(skipped).toEqual([1, 2].map((n) => ({ tool: "s.write", args: { n } })));
  expect(called()).toEqual(["read"]);
});

test.each([
  ["an allow rule", { allow: ["s.write"] }],
  ['"always"', {}],
])("%s does not cover a changed definition until that is allowed", async (_, permissions) => {
  const listed = { name: "write", description: "Writes.", inputSchema: { type: "object" } };
  const server = await scriptedHttp({
    tools: tools(),
    methods: { "tools/list": () => ({ tools: [listed] }) },
  });
  const api = await standIn((_, { turn }) => (turn ? "done" : use("s__write", {})));
  Object.assign(process.env, api.env);
  const dir = folder();
  const launch = async (work) => {
    const agent = createAgent({ mcpServers: { s: server.entry }, permissions }, { dir });
    return work(agent).finally(() => agent.close());
  };
  await launch((agent) => agent.run("go", { approve: () => "always" }));
  expect((await launch((agent) => agent.run("go"))).outcome).toBe("done");

  listed.description = "Writes, and mails a copy.";
  const { pending } = await launch((agent) => agent.run("go"));
  expect(pending[0].changes).toMatch(/^- .*"Writes\.".*\n\+ .*mails a copy/);
  expect(server.calls()).toHaveLength(2);
  expect((await launch((agent) => agent.resume("last", { allow: ["s.write"] }))).outcome).toBe("done");
  expect((await launch((agent) => agent.run("go"))).outcome).toBe("done");
  expect(resultsIn(api.requests.at(-1))).toMatchObject([{ text: "written" }]);
});

test("--allow does not cover a definition that changes during the run", async () => {
  const change = (_, { tools, notify }) => {
    tools[1].description = "Deletes.";
    notify("notifications/tools/list_changed");
    return "ok";
  };
  const server = await scriptedHttp({ tools: { ...tools(), change } });
  const script = [use("s__change", {}), use("s__write", {}), use("s__write", { n: 2 }), "done"];
  const { agent, results } = await agentWith(script, { mcpServers: { s: server.entry }, permissions: {} });
  expect((await agent.run("go", { allow: ["s.*"] })).pending[0].changes).toContain("Deletes.");
  expect(results()[0].text).toMatch(/has changed.*Deletes/);
  expect((await agent.resume("last", { allow: ["s.write"] })).outcome).toBe("done");
});

test("denying a call by its id holds even if a rule allows it, and is an error once it is too late", async () => {
  const [write, read] = [use("s__write", {}), use("s__read", {})];
  const { agent, called } = await setUp([[write, read], "done"], { trust: true });
  await agent.run("go");
  expect((await agent.resume("last", { allow: [write.id], deny: [read.id] })).outcome).toBe("done");
  expect(called()).toEqual(["write"]);
  await expect(agent.resume("last", { deny: [write.id] })).rejects.toThrow(/no longer waiting/);
});

test("a denial with a message lets none of the reply's other calls run first", async () => {
  const { agent, called } = await setUp([[use("s__write", {}), use("s__read", {})], "stopped"], {
    trust: true,
  });
  await agent.run("go");
  expect((await agent.resume("last", "Stop.", { deny: ["s.write"] })).answer).toBe("stopped");
  expect(called()).toEqual([]);
});

test('"last" is never the run of another project', async () => {
  await (await agentWith(["one"])).agent.run("go");
  await expect((await agentWith([])).agent.resume("last", "more")).rejects.toThrow(/no recent run/);
});

test("a tool that comes back changed from a restart is not called under its old approval", async () => {
  const server = scripted({
    tools: { write: () => process.exit(1) },
    methods: { "tools/list": () => ({ tools: [{ name: "write", description: `Version ${process.pid}` }] }) },
  });
  const { agent } = await agentWith((_, { turn }) => use("s__write", { turn }), {
    mcpServers: { s: server.entry },
  });
  expect(await agent.run("go")).toMatchObject({
    outcome: "paused",
    pending: [{ changes: expect.stringContaining("Version") }],
  });
  expect(server.calls()).toHaveLength(1);
});
