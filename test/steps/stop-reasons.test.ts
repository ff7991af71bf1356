import { expect, test } from "vitest";
import { agentWith } from "../support/agent.ts";
import { serverToolResult, serverToolUse, text, use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";

async function withWriter(script, config = {}) {
  const server = await scriptedHttp({ tools: { write: () => "written" } });
  return { server, ...(await agentWith(script, { mcpServers: { s: server.entry }, ...config })) };
}
const write = () => use("s__write", { path: "a", content: "long text" });
const lastText = (body) => body.messages.at(-1).content.at(-1).text;

test.each(["end_turn", "stop_sequence"])("%s finishes", async (stop) => {
  const { agent } = await agentWith([{ content: [text("Hi")], stop }]);
  expect(await agent.run("go")).toMatchObject({ outcome: "done", answer: "Hi", turns: 1 });
});

test.each([[[]], [[text(" \n")]]])(
  "an empty reply is no answer, and is not sent back: %j",
  async (content) => {
    const empty = { content, stop: "end_turn" };
    const { agent, api } = await agentWith([empty, "Done.", empty, empty, empty, empty]);
    expect(await agent.run("go")).toMatchObject({ outcome: "done", answer: "Done." });
    expect(api.requests[1].messages.map(({ role }) => role)).toEqual(["user", "user"]);
    expect(await agent.run("go")).toMatchObject({ outcome: "incomplete", answer: "", turns: 4 });
  },
);

test("a cut call never runs: the limit is raised once, then the model is told why", async () => {
  const cut = () => ({ content: [write()], stop: "max_tokens" });
  const { agent, api, server } = await withWriter([cut(), cut(), write(), "done"]);
  expect((await agent.run("go")).outcome).toBe("done");
  expect(api.requests.map((body) => body.max_tokens)).toEqual([32_000, 128_000, 128_000, 32_000]);
  expect(api.requests[1].messages).toHaveLength(1);
  expect(lastText(api.requests[2])).toMatch(/cut at the output limit.*smaller pieces/);
  expect(server.calls()).toHaveLength(1);
});

test("cut prose is continued, and the answer is whole", async () => {
  const { agent } = await agentWith([{ content: [text("one, tw")], stop: "max_tokens" }, "o, three"]);
  expect(await agent.run("count")).toMatchObject({ outcome: "done", answer: "one, two, three" });
});

test.each([
  ["max_tokens", "incomplete", 4],
  ["schema_enforcement_failed", "incomplete", 4],
  ["refusal", "refused", 1],
  ["something_new", "incomplete", 1],
])("a model that keeps stopping with %s ends as %s, with nothing run", async (stop, outcome, turns) => {
  const { agent, server } = await withWriter(() => ({ content: [text("partial"), write()], stop }));
  expect(await agent.run("go")).toMatchObject({ outcome, turns, answer: "" });
  expect(server.calls()).toEqual([]);
});

test("a refusal gives its category, and takes back the text shown", async () => {
  const stopDetails = { type: "refusal", category: "cyber", explanation: null };
  const { agent, of } = await agentWith([{ content: [text("Sure")], stop: "refusal", stopDetails }]);
  expect((await agent.run("go")).reason).toContain("cyber");
  expect(of("discard")).toHaveLength(1);
});

const serverTools = [{ type: "web_search_20250305", name: "web_search" }];

test("pause_turn is resent with no user message, even if one is waiting, and searches are priced", async () => {
  const search = serverToolUse("web_search", { query: "q" });
  const { agent, api } = await agentWith(
    [
      { content: [search], stop: "pause_turn" },
      { content: [serverToolResult(search), text("found")] },
      "noted",
    ],
    { serverTools },
  );
  const first = await agent.run("go", { maxTurns: 1 });
  const result = await agent.resume(first.runId, "also this", { maxTurns: 5 });
  expect(api.requests[0].tools.find(({ name }) => name === "web_search").max_uses).toBe(5);
  expect(api.requests[1].messages.at(-1).role).toBe("assistant");
  expect(lastText(api.requests[2])).toBe("also this");
  expect(result).toMatchObject({ answer: "noted", usage: { webSearches: 1 } });
  expect(result.costUsd).toBeGreaterThan(0.01);
});

test("beside a server tool's call, only the client's is answered", async () => {
  const search = serverToolUse("web_search", { query: "q" });
  const { agent, results } = await withWriter([[search, serverToolResult(search), write()], "done"], {
    serverTools,
  });
  await agent.run("go");
  expect(results()).toMatchObject([{ text: "written" }]);
});

test("a reply that runs into the window is dropped, and the conversation is summarized", async () => {
  const script = [
    write(),
    { content: [write()], stop: "model_context_window_exceeded" },
    "the summary",
    "done",
  ];
  const { agent, api, server } = await withWriter(script);
  expect((await agent.run("the task")).answer).toBe("done");
  expect(JSON.stringify(api.requests[3].messages)).toMatch(/the task.*the summary/);
  expect(server.calls()).toHaveLength(1);
});

test("an answer is checked against the output schema, and corrected", async () => {
  const outputSchema = {
    type: "object",
    properties: { n: { type: "integer", minimum: 5 } },
    required: ["n"],
  };
  const { agent, api } = await agentWith(["no JSON", '{"n":1}', '{"n":7}']);
  expect(await agent.run("go", { outputSchema })).toMatchObject({ outcome: "done", output: { n: 7 } });
  expect(api.requests[0].output_config.format.type).toBe("json_schema");
  expect(lastText(api.requests[2])).toContain("does not fit");
});

test("an answer that never fits is not given as one", async () => {
  const { agent } = await agentWith(() => "[]");
  expect(await agent.run("go", { outputSchema: { type: "object" } })).toMatchObject({
    outcome: "incomplete",
    answer: "",
  });
});

test("a schema that structured output cannot express is given in the prompt, and still checked", async () => {
  const outputSchema = { type: "object", additionalProperties: { type: "integer" } };
  const { agent, api } = await agentWith(['{"a":"x"}', '{"a":1}']);
  expect((await agent.run("go", { outputSchema })).output).toEqual({ a: 1 });
  expect(api.requests[0].output_config).toBeUndefined();
  expect(api.requests[0].system[1].text).toContain(JSON.stringify(outputSchema));
});

test("a message waits until a server tool's open call has its result", async () => {
  const search = serverToolUse("web_search", { query: "q" });
  const script = [[search, write()], [serverToolResult(search), text("found")], "noted"];
  const { agent, api } = await withWriter(script, { serverTools, permissions: {} });
  expect((await agent.run("go")).outcome).toBe("paused");
  expect((await agent.resume("last", "also this")).answer).toBe("noted");
  expect(lastText(api.requests[2])).toBe("also this");
});

test.each([
  ["refusal", [[text("no")]]],
  ["end_turn", [[], [], []]],
])(
  "a paused turn that ends in %s with nothing kept does not block the next message",
  async (stop, contents) => {
    const paused = { content: [serverToolUse("web_search", { query: "q" })], stop: "pause_turn" };
    const { agent, api } = await agentWith(
      [paused, ...contents.map((content) => ({ content, stop })), "fresh"],
      { serverTools },
    );
    await agent.run("go");
    expect((await agent.resume("last", "something else")).answer).toBe("fresh");
    expect(lastText(api.requests.at(-1))).toBe("something else");
  },
);

test("an answer keeps the spaces between cited blocks, and its passages over a pause", async () => {
  const search = serverToolUse("web_search", { query: "q" });
  const first = {
    content: [text("It costs 12"), text(" "), text("in 5 shops."), search],
    stop: "pause_turn",
  };
  const script = [first, [serverToolResult(search), text("Buy it.")]];
  const { agent, api } = await agentWith(script, { serverTools }, { api: { thinking: false } });
  expect((await agent.run("go")).answer).toBe("It costs 12 in 5 shops.\n\nBuy it.");
  // The blank block went back as it came, and was taken out only once the API had refused it.
  expect(api.refused.splice(0)).toEqual([expect.stringContaining("non-whitespace")]);
});

test("cut prose that is not continued is not done", async () => {
  const { agent } = await agentWith([
    { content: [text("The total is 12")], stop: "max_tokens" },
    { content: [], stop: "end_turn" },
  ]);
  expect(await agent.run("go")).toMatchObject({ outcome: "incomplete", answer: "The total is 12" });
});

test("a run that had no room asks again on resume", async () => {
  const { agent } = await agentWith([
    { content: [text("long")], stop: "model_context_window_exceeded" },
    "fits",
  ]);
  expect((await agent.run("go")).outcome).toBe("incomplete");
  expect((await agent.resume("last")).answer).toBe("fits");
});
