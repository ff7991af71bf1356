// A program's checks hold, whatever else it passes or changes.
import { expect, test } from "vitest";
import { createAgent, ExactNumber, memoryStore } from "../../src/index.ts";
import { agentWith } from "../support/agent.ts";
import { use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";
import { as } from "./support.ts";

async function shop(script, options = {}) {
  const server = await scriptedHttp({
    tools: {
      refund: ({ order }) => `Refunded ${order.n}.`,
      report: () => ({ content: [], structuredContent: { rows: [{ n: 1 }] } }),
    },
  });
  const config = { mcpServers: { s: server.entry }, permissions: {} };
  return { server, config, ...(await agentWith(script, config, { store: memoryStore(), ...options })) };
}
const refund = (n = 1) => use("s__refund", { order: { n } });
const allow = ["s.*"];
const closed = () => ({ deny: "closed" });
const toolsIn = async (session) => (await session.history()).filter(({ role }) => role === "tool");

test.each([
  ["beforeCall", closed, expect.stringContaining("closed")],
  ["afterCall", () => ({ text: "Masked." }), "Masked."],
])(
  "%s holds for a waiting call that a new message allows, and for no later call",
  async (name, hook, text) => {
    const { agent } = await shop([refund(1), refund(2), "Done."]);
    const session = await agent.session();
    await session.send("Go", { [name]: hook });
    const seen = [];
    await session.send("Yes", { allow, [name]: ({ args }) => void seen.push(args.order.n) });
    expect(await toolsIn(session)).toMatchObject([{ text }, { text: "Refunded 2." }]);
    expect(seen).toEqual(name === "beforeCall" ? [2] : [1, 2]);
  },
);

test("another session must bring the hook to allow such a call, and the agent's own is not that hook", async () => {
  const { agent, server } = await shop([refund(), "Done.", refund(), "Left."], { beforeCall() {} });
  const { runId: id, pending } = await agent.run("Go", { beforeCall: closed });
  for (const message of ["Yes", undefined])
    await expect(as(agent, { id }, message, { allow: [pending[0].id] })).rejects.toThrow(
      /program's beforeCall, so/,
    );
  await as(agent, { id }, "Yes", { allow: [pending[0].id], beforeCall: closed });
  await as(agent, { id }, "Again", { beforeCall: closed });
  expect((await as(agent, { id }, "Leave it")).answer).toBe("Left.");
  expect(server.calls()).toEqual([]);
});

test("a dry run's calls are not made for real without its hook", async () => {
  const { agent } = await shop([refund(), "Done."]);
  const { runId } = await agent.run("Go", { dryRun: true, beforeCall: closed });
  await expect(agent.resume(runId, { dryRun: false, allow })).rejects.toThrow(/program's beforeCall/);
});

test("a message's hooks run after the agent's, and not in their place", async () => {
  const { agent, server, results } = await shop([[refund(1), refund(99), refund(2)], "Done."], {
    beforeCall: ({ args }) => (args.order.n > 50 ? closed() : undefined),
    afterCall: () => ({ text: "Masked." }),
  });
  await agent.run("Go", {
    allow,
    beforeCall: ({ args }) => (args.order.n === 2 ? closed() : undefined),
    afterCall: (_, { text }) => ({ text: `${text} Seen.` }),
  });
  expect([server.calls().length, results()[0].text]).toEqual([1, "Masked. Seen."]);
});

const spoil = ({ args }) => args && Object.assign(args.order, { n: 98 });
test.each(["onEvent", "approve", "pending", "history"])(
  "to edit what %s gives changes no call",
  async (way) => {
    const { agent, api, results } = await shop([refund(), "Done."]);
    const session = await agent.session();
    const { pending } = await session.send("Go");
    if (way === "pending") pending.forEach(spoil);
    if (way === "history") (await session.history()).forEach(spoil);
    await session.send(undefined, {
      onEvent: (event) => way === "onEvent" && spoil(event),
      approve: (call) => (way === "approve" && spoil(call) ? "once" : true),
    });
    expect(results()[0].text).toBe("Refunded 1.");
    const blocks = api.requests.at(-1).messages.flatMap(({ content }) => content);
    expect(blocks.find(({ type }) => type === "tool_use").input).toEqual({ order: { n: 1 } });
    expect(await toolsIn(session)).toMatchObject([{ args: { order: { n: 1 } } }]);
  },
);

test("nor does a script see what a listener or a hook did to a result", async () => {
  const code = 'return (await call("s.report", {})).data.rows[0].n';
  const { agent, results } = await shop([use("run_code", { code }), "Done."]);
  const edit = ({ data }) => void (data?.rows && Object.assign(data.rows[0], { n: new ExactNumber("98") }));
  await agent.run("Go", { allow, onEvent: edit, afterCall: (_, result) => edit(result) });
  expect(results()[0].text).toMatch(/^1\b/);
});

test("a Promise, a Map or the like is not taken for an empty object", async () => {
  const { agent, config, server } = await shop([]);
  const session = await agent.session();
  const [promise, { entry }] = [Promise.resolve({ user: "ada" }), server];
  class Guard {
    beforeCall() {}
  }
  for (const [misuse, message] of [
    [() => agent.session(promise), /not a Promise/],
    [() => agent.session(new Map([["user", "ada"]])), /not a Map/],
    [() => agent.session({ mcpServers: promise }), /mcpServers must .* not a Promise/],
    [() => agent.session({ mcpServers: new Map([["s", entry]]) }), /not a Map/],
    [() => agent.session({ mcpServers: { s: { ...entry, headers: new Headers() } } }), /s\.headers must/],
    [() => agent.run("Go", promise), /not a Promise/],
    [() => agent.run("Go", new Guard()), /"beforeCall" must be/],
    [() => agent.stream("Go", promise)[Symbol.asyncIterator]().next(), /not a Promise/],
    [() => agent.resume("last", promise), /not a Promise/],
    [() => agent.resume("last", "Go", promise), /not a Promise/],
    [() => session.send("Go", promise), /not a Promise/],
    [async () => createAgent(config, promise), /not a Promise/],
    [async () => createAgent(Promise.resolve(config)), /not a Promise/],
    [async () => createAgent({ mcpServers: new Map() }), /not a Map/],
  ])
    await expect(misuse()).rejects.toMatchObject({ code: "usage", message: expect.stringMatching(message) });
});
