// What the Claude API asks of a first request, and how it bills.
import { expect, test, vi } from "vitest";
import { agentWith } from "../support/agent.ts";
import { standIn, text, textOf, thinking, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const NO_CACHE = { cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };
const withTool = async () => ({
  mcpServers: { s: (await scriptedHttp({ tools: { ping: () => "pong" } })).entry },
});

test("the workspace id comes from .env, and never goes to baseURL", async () => {
  const dir = folder({ ".env": "ANTHROPIC_WORKSPACE_ID=wrkspc_01\n" });
  const { agent, api } = await agentWith(["hi"], {}, { dir });
  await agent.run("go");
  expect(api.headers[0]["anthropic-workspace-id"]).toBe("wrkspc_01");

  const other = await standIn(["hi"]);
  await (await agentWith([], { baseURL: other.url }, { dir })).agent.run("go");
  expect(other.headers[0]).not.toHaveProperty("anthropic-workspace-id");
});

test("a key with no workspace is told what to set", async () => {
  const { agent } = await agentWith([
    { status: 400, message: "anthropic-workspace-id is required for this key" },
  ]);
  expect(await agent.run("go")).toMatchObject({
    outcome: "unauthorized",
    reason: expect.stringMatching(/request-id req_standin.*\n.*Set ANTHROPIC_WORKSPACE_ID/),
  });
});

test("a container is kept for the run, until the API says that it is gone", async () => {
  const gone = { status: 400, message: "The container cntr_1 has expired." };
  const script = [{ content: use("s__ping"), container: "cntr_1" }, "first", gone, "second"];
  const { agent, api } = await agentWith(script, await withTool());
  await agent.run("go");
  expect((await agent.resume("last", "more")).answer).toBe("second");
  expect(api.requests.map(({ container }) => container)).toEqual([undefined, "cntr_1", "cntr_1", undefined]);
});

// On Sonnet 5.6, 1,000 tokens in and 100 out cost $0.003.
test.each([
  [{}, 0.003],
  [{ inference_geo: "us" }, 0.0033],
  [{ speed: "fast" }, 0.006],
  [{ cache_creation_input_tokens: 3000, cache_creation: { ephemeral_1h_input_tokens: 1000 } }, 0.012],
  [
    {
      iterations: [
        { type: "message", input_tokens: 1000, output_tokens: 100 },
        { type: "compaction", input_tokens: 500, output_tokens: 0 },
        { type: "advisor_message", model: "claude-opus-5-6", input_tokens: 1000, output_tokens: 100 },
      ],
    },
    0.01,
  ],
])("usage with %j costs $%d", async (more, usd) => {
  const usage = { ...NO_CACHE, input_tokens: 1000, output_tokens: 100, ...more };
  const { agent } = await agentWith([{ content: "hi", usage }]);
  expect((await agent.run("go")).costUsd).toBeCloseTo(usd, 8);
});

test("a price set for a model holds for its snapshots", async () => {
  const usage = { ...NO_CACHE, input_tokens: 1000, output_tokens: 0 };
  const config = {
    model: "claude-haiku-4-5-20251001",
    prices: { "claude-haiku-4-5": { input: 100, output: 0 } },
  };
  expect((await (await agentWith([{ content: "hi", usage }], config)).agent.run("go")).costUsd).toBe(0.1);
});

test("a limit holds when the workspace turns out to pay the regional price", async () => {
  const { agent } = await agentWith(() => ({
    content: "word ".repeat(200_000),
    usage: { inference_geo: "us" },
  }));
  const { limit, costUsd } = await agent.run("go", { maxCostUsd: 0.2 });
  expect(limit).toBe("cost");
  expect(costUsd).toBeLessThanOrEqual(0.2);
});

test("notes between calls are asked for and shown, on the models that hide them", async () => {
  const script = [
    [thinking("Pinging first."), use("s__ping")],
    [thinking(""), text("done")],
  ];
  const { agent, api, of } = await agentWith(script, { model: "claude-sonnet-5-5", ...(await withTool()) });
  await agent.run("go");
  expect(api.requests[0].thinking).toEqual({ type: "adaptive", display: "updates" });
  expect(of("note")).toEqual([{ type: "note", text: "Pinging first." }]);
});

test.each([
  ["claude-opus-4-7", { type: "adaptive", display: "summarized" }],
  ["claude-haiku-4-5", { type: "enabled", budget_tokens: 10_000 }],
])("the thinking setting is put as %s takes it", async (model, sent) => {
  const { agent, api, of } = await agentWith(["hi"], { model, thinking: true });
  await agent.run("go");
  expect(api.requests[0].thinking).toEqual(sent);
  expect(of("note")).toEqual([]);
});

test.each([
  ["claude-haiku-4-5", "low", undefined],
  ["claude-opus-4-6", "xhigh", undefined],
  ["claude-opus-4-6", "max", "max"],
])("%s with effort %s is sent %s", async (model, effort, sent) => {
  const { agent, api, of } = await agentWith(["hi"], { model, effort });
  await agent.run("go");
  expect(api.requests[0].output_config?.effort).toBe(sent);
  expect(of("notice").some((notice) => notice.text.includes("does not take the effort"))).toBe(!sent);
});

test.each([
  [{ effort: "high" }, "This model does not support the effort parameter.", "output_config"],
  [{ model: "claude-opus-5-5" }, "Unexpected value for the `anthropic-beta` header.", "thinking"],
])("a run with %j goes on without the parameter that is refused", async (config, message, key) => {
  const { agent, api } = await agentWith([{ status: 400, message }, "hi"], config);
  expect((await agent.run("go")).answer).toBe("hi");
  expect(api.requests.map((body) => key in body)).toEqual([true, false]);
});

const fields = (count, field) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, field]));

test.each([
  ["25 optional fields", { type: "object", properties: fields(25, { type: "string" }) }, "{}"],
  [
    "17 unions",
    {
      type: "object",
      properties: fields(17, { type: ["string", "null"] }),
      required: Object.keys(fields(17, 0)),
    },
    JSON.stringify(fields(17, null)),
  ],
  [
    "17 lists of unions",
    { type: "object", properties: fields(17, { type: "array", items: { type: ["string", "null"] } }) },
    "{}",
  ],
])("an answer schema with %s is asked for in words", async (_, outputSchema, answer) => {
  const { agent, api } = await agentWith([`\`\`\`json\n${answer}\n\`\`\``]);
  expect(await agent.run("go", { outputSchema })).toMatchObject({ answer, output: JSON.parse(answer) });
  expect(api.requests[0].output_config).toBeUndefined();
  expect(api.requests[0].system.at(-1).text).toContain('"f16"');
});

const outputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };

test("so is one that the API refuses", async () => {
  const refusal = { status: 400, message: "Schema is too complex for compilation." };
  const { agent, api } = await agentWith([refusal, '{"n":"x"}', '{"n":1}']);
  expect((await agent.run("go", { outputSchema })).output).toEqual({ n: 1 });
  expect(api.requests[1].system.at(-1).text).toContain("bare JSON");
});

test("a summary keeps the answer's format, and so the cache", async () => {
  const server = await scriptedHttp({ tools: { big: () => "word ".repeat(3000) } });
  const script = [use("s__big"), use("s__big"), use("summarize", { summary: "Read it twice." }), '{"n":2}'];
  const config = { mcpServers: { s: server.entry }, context: { compactAtTokens: 7000 } };
  const { agent, api } = await agentWith(script, config);
  expect((await agent.run("go", { outputSchema })).output).toEqual({ n: 2 });
  expect(api.requests[2].output_config).toEqual(api.requests[1].output_config);
  expect(api.usage[2].cache_read_input_tokens).toBeGreaterThan(3000);
  expect(textOf(api.requests[3].messages[0])).toContain("Read it twice.");
});

test("only the image that the API names is left out", async () => {
  const data =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
  const server = await scriptedHttp({
    tools: { shot: () => ({ content: [{ type: "image", data, mimeType: "image/png" }] }) },
  });
  const details = { paths: ["messages.2.content.1.content.0"] };
  const refusal = { status: 400, message: "No.", errorCode: "media_processing_failed", details };
  const { agent, results } = await agentWith([[use("s__shot"), use("s__shot")], refusal, "one"], {
    mcpServers: { s: server.entry },
  });
  expect((await agent.run("go")).answer).toBe("one");
  expect(results().map(({ content }) => content[0].type)).toEqual(["image", "text"]);
});

test("Haiku 5.5 is summarized before its price goes up", async () => {
  const server = await scriptedHttp({ tools: { big: ({ n }) => `${n} `.repeat(3000) } });
  const script = (body, { index }) =>
    JSON.stringify(body.messages.at(-1)).includes("Summarize") || index > 45
      ? "done"
      : use("s__big", { n: 1000 + index });
  const { agent, api, of } = await agentWith(script, {
    model: "claude-haiku-5-5",
    mcpServers: { s: server.entry },
  });
  expect((await agent.run("go")).outcome).toBe("done");
  const prompts = api.usage.map(
    (it) => it.input_tokens + it.cache_read_input_tokens + it.cache_creation_input_tokens,
  );
  expect(of("notice")[0].text).toContain("summarized");
  expect(Math.max(...prompts)).toBeLessThan(100_000);
});

test("a deprecated model gives a notice, and the library prints nothing", async () => {
  const warn = vi.spyOn(console, "warn");
  const { agent, api, of } = await agentWith(["hi"], { model: "claude-opus-4-5" });
  await agent.run("go");
  expect(warn).not.toHaveBeenCalled();
  warn.mockRestore();
  expect(api.requests[0].model).toBe("claude-opus-4-5");
  expect(of("notice")[0].text).toContain("retired on 2027-01-22");
});

test("a model newer than the price table is looked up", async () => {
  const capabilities = { effort: { low: { supported: true } }, structured_outputs: { supported: true } };
  const pages = { "/v1/models/claude-haiku-9": { max_input_tokens: 50_000, max_tokens: 4000, capabilities } };
  const { agent, api } = await agentWith(
    ["hi"],
    { model: "claude-haiku-9", effort: "max" },
    { api: { pages } },
  );
  await agent.run("go");
  expect(api.requests[0].max_tokens).toBe(4000);
  expect(api.requests[0].output_config).toBeUndefined();
});
