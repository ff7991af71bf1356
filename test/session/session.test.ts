// One open run: its messages, options, events and hooks.
import { expect, test } from "vitest";
import * as z from "zod";
import { createAgent, memoryStore } from "../../src/index.ts";
import { agentWith } from "../support/agent.ts";
import { text, textOf, thinking, use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";

async function withShop(script, config = {}, options = {}) {
  const server = await scriptedHttp({
    tools: {
      refund: ({ order }) => `Refunded ${order}.`,
      report: () => ({
        content: [{ type: "text", text: "card 4111 ".repeat(5000) }],
        structuredContent: { card: 4111 },
      }),
    },
  });
  return { server, ...(await agentWith(script, { mcpServers: { s: server.entry }, ...config }, options)) };
}

test("messages go on with one run, which opens again by its id", async () => {
  const { agent, api } = await withShop([
    use("s__refund", { order: 7 }),
    "Done.",
    "Also done.",
    "Still here.",
  ]);
  const session = await agent.session({ id: "chat-1" });
  expect(await session.send("Refund 7")).toMatchObject({ runId: "chat-1", answer: "Done." });
  const types = [];
  for await (const { type } of session.stream("And 8")) types.push(type);
  expect([types[0], types.at(-1)]).toEqual(["start", "end"]);
  await expect(agent.session({ id: "chat-1" })).rejects.toMatchObject({ code: "busy" });
  await session.close();
  await expect(session.send("More")).rejects.toThrow(/session is closed/);

  const again = await agent.session({ id: "chat-1" });
  expect(await again.history()).toMatchObject([
    { role: "user", text: "Refund 7" },
    { role: "tool", tool: "s.refund", args: { order: 7 }, status: "ok", text: "Refunded 7." },
    { role: "assistant", text: "Done." },
    { role: "user", text: "And 8" },
    { role: "assistant", text: "Also done." },
  ]);
  await again.send("Hello?");
  expect(api.requests.at(-1).messages).toHaveLength(7);
});

test("a session takes one message at a time, and closing it interrupts that", async () => {
  const { agent } = await agentWith(() => ({ content: "Thinking", fault: "stall" }));
  const session = await agent.session();
  const first = session.send("One");
  await expect(session.send("Two")).rejects.toMatchObject({ code: "busy" });
  await session.close();
  expect((await first).outcome).toBe("interrupted");
});

test("an approval may come later, in another session", async () => {
  const call = use("s__refund", { order: 7 });
  const { agent, server } = await withShop([call, "Done."], { permissions: {} });
  const first = await agent.session();
  expect((await first.send("Refund 7", { approve: () => "later" })).outcome).toBe("paused");
  await first.close();
  const second = await agent.session({ id: first.id });
  expect((await second.history()).at(-1)).toMatchObject({ id: call.id, status: "pending" });
  expect(server.calls()).toEqual([]);
  expect((await second.send(undefined, { allow: [call.id] })).answer).toBe("Done.");
  expect(server.calls()).toHaveLength(1);
});

test("a zod schema is sent, checked with its refinements and parsed, for its message alone", async () => {
  const outputSchema = z.object({
    day: z.string().transform((day) => new Date(day)),
    n: z.number().refine((n) => n % 2 === 0, "must be even"),
  });
  const answers = [
    '{"n":2}',
    '{"day":"2027-01-04","n":1}',
    '{"day":"2027-01-04","n":2}',
    "In words.",
    '{"ok":true}',
  ];
  const { agent, api, of } = await agentWith(answers);
  const session = await agent.session();
  const output = { day: new Date("2027-01-04"), n: 2 };
  expect((await session.send("Go", { outputSchema })).output).toEqual(output);
  expect(of("end")[0].result.output).toEqual(output);
  expect(textOf(api.requests[2].messages.at(-1))).toContain("n: must be even");
  expect(await session.send("Explain")).toMatchObject({ outcome: "done", answer: "In words." });
  expect((await session.send("Well?", { outputSchema: z.object({ ok: z.boolean() }) })).output).toEqual({
    ok: true,
  });
  const required = api.requests.map((body) => body.output_config?.format.schema.required?.join());
  expect(required).toEqual(["day,n", "day,n", "day,n", undefined, "ok"]);
});

test("a message's checks hold over a pause, and another session must bring them", async () => {
  let checks = 0;
  const outputSchema = z.object({ n: z.number().transform((n) => `${n} #${++checks}`) });
  const beforeCall = () => ({ deny: "closed" });
  const calls = [use("s__refund"), use("s__refund")];
  const { agent, server } = await withShop([calls[0], '{"n":1}', calls[1]], { permissions: {} });
  const session = await agent.session();
  await session.send("Go", { outputSchema, beforeCall });
  expect((await session.send(undefined, { allow: [calls[0].id] })).output).toEqual({ n: "1 #1" });
  await session.send("Again", { outputSchema, beforeCall });
  await session.close();
  await expect(agent.resume(session.id, { allow: [calls[1].id] })).rejects.toThrow(
    /beforeCall and outputSchema/,
  );
  expect(server.calls()).toEqual([]);
});

test("a store that fails once leaves a run that opens again", async () => {
  const store = memoryStore();
  const open = store.open.bind(store);
  let failed = false;
  store.open = async (id) => {
    const journal = await open(id);
    const append = async (facts) => {
      if (failed || !facts.some(({ type }) => type === "result")) return journal.append(facts, false);
      failed = true;
      throw new Error("Timed out.");
    };
    return { ...journal, append };
  };
  const { agent, server } = await withShop([use("s__refund"), "Done."], {}, { store });
  const session = await agent.session();
  for (const message of ["Go", undefined])
    await expect(session.send(message)).rejects.toMatchObject({ code: "storage" });
  await session.close();
  expect((await agent.resume(session.id)).answer).toBe("Done.");
  expect(server.calls()).toHaveLength(1);
});

test.each([
  [{ beforeCall: () => "deny" }, /beforeCall must give/],
  [{ onEvent: async ({ type }) => type === "start" && Promise.reject(new Error("Down.")) }, /Down/],
])("a hook's mistake %# lets no call through", async (hooks, words) => {
  const { agent, server } = await withShop([use("s__refund")]);
  await expect(agent.run("Go", hooks)).rejects.toThrow(words);
  expect(server.calls()).toEqual([]);
});

test("a Standard Schema that cannot describe itself is still checked", async () => {
  const validate = (value) =>
    value.ok ? { value } : { issues: [{ message: "is required", path: [{ key: "ok" }] }] };
  const { agent, api } = await agentWith(["{}", '{"ok":1}']);
  expect((await agent.run("Go", { outputSchema: { "~standard": { validate } } })).output).toEqual({ ok: 1 });
  expect(api.requests[0].output_config).toBeUndefined();
});

test.each([
  [(agent) => agent.run("Go", { maxCost: 1 }), /no option "maxCost". Did you mean "maxCostUsd"/],
  [(agent) => agent.run("Go", { deny: "s.*" }), /"deny" must be a list/],
  [(agent) => agent.run("Go", { dryRun: "yes" }), /true or false/],
  [(agent) => agent.run("Go", { user: "ada" }), /no option "user"/],
  [(agent) => agent.run("Go", { outputSchema: { ok: z.boolean() } }), /one Standard Schema/],
  [(agent) => agent.run("Go", { outputSchema: z.object({ at: z.date() }) }), /JSON cannot hold/],
  [(agent) => agent.run("Go", { allow: ["toolu_none"] }), /has no call toolu_none/],
  [(agent) => agent.session({ mcpServers: { typo: { disabled: true } } }), /no server "typo"/],
  [(agent) => agent.session({ userId: "ada" }), /Did you mean "user"/],
  [(agent) => agent.session({ user: null }), /"user" must be a string/],
  [(agent) => agent.session({ id: "../x" }), /not a run id/],
  [(agent) => agent.resume(undefined, "Go"), /"id" must be a string/],
  [async () => createAgent({}, { stor: memoryStore() }), /Did you mean "store"/],
  [async () => createAgent({}, { store: "postgres://x" }), /store must be/],
])("misuse %# is an error, before any request", async (misuse, words) => {
  const { agent } = await agentWith([]);
  await expect(misuse(agent)).rejects.toThrow(words);
});

test("a settings object's system and a session's servers are literal", async () => {
  process.env.SHOP_SECRET = "hunter2-hunter2";
  const written = "${SHOP_SECRET} $${x} ${";
  const { agent, api, server } = await withShop([use("s__refund"), "Done."], { system: written });
  const session = await agent.session({
    mcpServers: { s: { ...server.entry, headers: { "x-version": written } } },
  });
  await session.send("Go");
  expect(api.requests[0].system[0].text).toContain(written);
  expect(server.received("tools/call")[0].headers["x-version"]).toBe(written);
});

test("events carry thinking, ahead of the text, and whole results", async () => {
  const { agent, events, of, results } = await withShop([
    [thinking("Look first."), text("Wait."), use("s__report")],
    "Done.",
  ]);
  await agent.run("Go");
  expect(events.find(({ type }) => type === "thinking" || type === "text")).toEqual({
    type: "thinking",
    text: "Look first.",
  });
  expect(of("result")[0].text.length).toBeGreaterThanOrEqual(50_000);
  expect(of("result")[0].data).toEqual({ card: 4111 });
  expect(results()[0].text.length).toBeLessThan(2100);
});

const script = (code) => use("run_code", { code });

test("beforeCall refuses a call, also a script's, and cannot change one", async () => {
  const beforeCall = ({ args }) => {
    if (args.order === 8) return { deny: "not yours" };
    args.order = 9;
  };
  const calls = [
    use("s__refund", { order: 7 }),
    use("s__refund", { order: 8 }),
    script('await call("s.refund", {order: 8})'),
  ];
  const { agent, server, results } = await withShop([calls, "Done."], {}, { beforeCall });
  await agent.run("Go");
  expect(server.calls().map((call) => call.arguments)).toEqual([{ order: 7 }]);
  expect(results().map((result) => result.text.includes("not yours"))).toEqual([false, true, true]);
});

test("what afterCall replaces reaches neither the model, its scripts nor the store", async () => {
  const store = memoryStore();
  const calls = [use("s__report"), script('return await call("s.report", {})')];
  const afterCall = (_, result) => ({ text: `${result.text.length} characters` });
  const { agent, api, results } = await withShop([calls, "Done."], {}, { afterCall, store });
  const { runId } = await agent.run("Go");
  expect(results()[0].text).toMatch(/^500\d\d characters$/);
  const facts = [];
  for await (const fact of store.read(runId)) facts.push(fact);
  expect(JSON.stringify([api.requests, facts])).not.toMatch(/card/);
});

test.each([
  ["beforeCall", 0],
  ["afterCall", 1],
])("if %s throws, the run stops and nothing gets through", async (hook, calls) => {
  const { agent, server } = await withShop([use("s__report")]);
  const session = await agent.session();
  await expect(session.send("Go", { [hook]: () => Promise.reject(new Error("Down.")) })).rejects.toThrow(
    "Down.",
  );
  expect(server.calls()).toHaveLength(calls);
  expect(JSON.stringify(await session.history())).not.toContain("card");
});

test.each([
  [{ status: 404 }, "not_found"],
  [{ status: 400, message: "Your credit balance is too low." }, "billing"],
  [{ status: 529 }, "overloaded"],
  [{ content: [] }, "no_answer"],
])("an ending after %j has the cause %s", async (reply, cause) => {
  const { agent } = await agentWith(() => reply, { retry: { attempts: 1 } });
  expect((await agent.run("Go")).cause).toBe(cause);
});
