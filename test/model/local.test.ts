// What follows from an endpoint's description. test/models holds the real servers, and what was recorded of them.
import { describe, expect, test } from "vitest";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const list = (entry) => ({ object: "list", data: [{ id: "m", ...entry }] });
const llamaCpp = (n_ctx, vision = false) => ({
  "/v1/models": list({ owned_by: "llamacpp" }),
  "/props": { default_generation_settings: { n_ctx }, modalities: { vision } },
});
const names = (body) => body.tools?.map(({ name }) => name) ?? [];
const promptOf = (it) => it.input_tokens + it.cache_read_input_tokens + it.cache_creation_input_tokens;

async function local(
  script,
  { window = 4096, pages = llamaCpp(window), tools = { ping: () => "pong" }, config = {} } = {},
) {
  const api = await standIn(script, { plain: true, thinking: false, windowTokens: window, pages });
  const server = await scriptedHttp({ tools });
  const made = await agentWith([], {
    baseURL: api.url,
    model: "m",
    mcpServers: { s: server.entry },
    ...config,
  });
  return { ...made, api, server };
}

test.each([
  ["vLLM", { "/v1/models": list({ owned_by: "vllm", max_model_len: 16_000 }) }, true],
  [
    "LM Studio",
    {
      "/v1/models": list({}),
      "/api/v1/models": {
        models: [{ key: "m", loaded_instances: [{ id: "m", config: { context_length: 16_000 } }] }],
      },
    },
    true,
  ],
  [
    "LiteLLM",
    {
      "/v1/models": list({}),
      "/model_group/info": {
        data: [
          {
            model_group: "m",
            max_input_tokens: 16_000,
            input_cost_per_token: 1e-6,
            output_cost_per_token: 2e-6,
          },
        ],
      },
    },
    false,
  ],
])("%s tells its window and price", async (name, pages, free) => {
  const { agent, api, of } = await local(["hi", "hi"], { pages, window: 16_000 });
  expect((await agent.run("go")).costUsd === 0).toBe(free);
  expect(api.requests[0].max_tokens).toBe(4000);
  expect(of("notice")).toEqual([]);
  const { json } = await project({ baseURL: api.url, model: "m" }).cli("check", "--json");
  expect(json.endpoint).toMatchObject({ ok: true, name, windowTokens: 16_000, local: free });
});

test("LM Studio is made to load a model, to learn its window", async () => {
  const instances = () => (api.requests.length > 0 ? [{ id: "m", config: { context_length: 8000 } }] : []);
  const pages = {
    "/v1/models": list({}),
    "/api/v1/models": () => ({ models: [{ key: "m", loaded_instances: instances() }] }),
  };
  const { agent, api } = await local(["x", "hi"], { pages, window: 8000 });
  expect((await agent.run("go")).answer).toBe("hi");
  expect(api.requests.map((body) => body.max_tokens)).toEqual([1, 2000]);
});

const lmStudio = (...models) => ({ "/v1/models": list({}), "/api/v1/models": { models } });
const loaded = (key, context_length, more = {}) => ({
  key,
  loaded_instances: [{ id: key, config: { context_length } }],
  ...more,
});

test.each([
  ["a name that it does not list", [loaded("maker/m", 4096), loaded("e", 512, { type: "embedding" })], 4096],
  ["a variant", [loaded("g", 4096, { variants: ["m"] }), loaded("other", 3000)], 4096],
  ["one of several models", [loaded("a", 32_000), loaded("b", 4096)], 4096],
  ["a model whose window it does not tell", [loaded("m", undefined)], 2048],
])("LM Studio is not sent what it may cut, under %s", async (_, models, window) => {
  const { agent, api } = await local(() => "Fine.", { window: 100_000, pages: lmStudio(...models) });
  expect(await agent.run("plum ".repeat(4000))).toMatchObject({
    outcome: "incomplete",
    reason: expect.stringContaining(`of ${window} tokens`),
  });
  expect(JSON.stringify(api.requests)).not.toContain("plum");
  expect((await agent.run("Hi.")).answer).toBe("Fine.");
});

test("a server that cannot count is not sent figures too long for it, though prose of that size fits", async () => {
  const pages = { ...lmStudio(loaded("m", 4096)), "/v1/messages/count_tokens": { status: 404 } };
  const { agent, api } = await local(() => "Fine.", { window: 100_000, pages });
  expect((await agent.run("1234567 ".repeat(800))).outcome).toBe("incomplete");
  expect(JSON.stringify(api.requests)).not.toContain("1234567");
  expect((await agent.run("several ".repeat(800))).outcome).toBe("done");
});

test("a LoRA adapter on vLLM has its parent's window", async () => {
  const data = [
    { id: "base", owned_by: "vllm", max_model_len: 4096 },
    { id: "m", owned_by: "vllm", parent: "base", max_model_len: null },
  ];
  const { agent, api } = await local(["hi"], { pages: { "/v1/models": { object: "list", data } } });
  await agent.run("go");
  expect(api.requests[0].max_tokens).toBe(1024);
});

test.each([
  ["the task", []],
  ["a summary", [use("s__ping")]],
])("the server's own words are given when it calls %s too long", async (_, first) => {
  const message = "This model's maximum context length is 999 tokens.";
  const { agent } = await local((_, { index }) => first[index] ?? { status: 400, message });
  expect(await agent.run("go")).toMatchObject({
    cause: "context_window",
    reason: expect.stringContaining(message),
  });
});

test("an unknown endpoint is plain, and not free", async () => {
  const { agent, of } = await local(["hi"], { pages: {} });
  expect((await agent.run("go")).costUsd).toBeGreaterThan(0);
  expect(of("notice")[0].text).toContain("price of m is unknown");
});

test("a gateway that reports no usage is counted all the same", async () => {
  const usage = {
    input_tokens: 0,
    output_tokens: 0,
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: 0,
  };
  const config = { prices: { m: { input: 4, output: 20 } } };
  const { agent } = await local([{ content: "word ".repeat(2000), usage }], {
    window: 200_000,
    pages: {},
    config,
  });
  expect((await agent.run("go")).costUsd).toBeGreaterThan((2000 * 20) / 1e6);
});

test("llama.cpp's one model is named when it answers for another", async () => {
  const { agent, of } = await local(["hi"], { config: { model: "claude-opus-5-6" } });
  expect((await agent.run("go")).costUsd).toBe(0);
  expect(of("notice")[0].text).toBe("llama.cpp serves only m, which answers in place of claude-opus-5-6.");
});

test("a server that is still loading is waited for, and not taken for an unknown one", async () => {
  let asked = 0;
  const pages = llamaCpp(4096);
  const ready = pages["/v1/models"];
  pages["/v1/models"] = () => (asked++ < 8 ? { status: 503, headers: { "retry-after-ms": "2" } } : ready);
  expect(await (await local(["hi"], { pages })).agent.run("go")).toMatchObject({ answer: "hi", costUsd: 0 });
});

test("settings come first, except for a window that the server does not have", async () => {
  const config = { prices: { m: { input: 1, output: 1 } }, context: { windowTokens: 100_000 } };
  const { agent, api, of } = await local(["hi"], { config });
  expect((await agent.run("go")).costUsd).toBeGreaterThan(0);
  expect(api.requests[0].max_tokens).toBe(1024);
  expect(of("notice")[0].text).toContain("runs m with 4096");
});

describe.each([4096, 8192])("a window of %i", (window) => {
  const filler = Object.fromEntries(
    Array.from({ length: 120 }, (_, i) => [
      `tool_${i}`,
      { description: `Does job ${i}. `.repeat(30), run: () => "" },
    ]),
  );

  test("holds a long job among 120 tools, with few summaries and the newest result always in view", async () => {
    let page = 0;
    const script = (body) => {
      const last = JSON.stringify(body.messages.at(-1));
      if (last.includes("Summarize")) return "Reading the chapters.";
      if (page > 0) expect(last).toContain(`chapter ${page} `);
      return page < 30 ? use("s__chapter", { n: ++page }) : "Read them all.";
    };
    const chapter = {
      description: "Reads a chapter of the book.",
      run: ({ n }) => `chapter ${n} `.repeat(n % 7 ? 90 : 9000),
    };
    const { agent, api, of } = await local(script, { window, tools: { ...filler, chapter } });
    expect(await agent.run("Read each chapter.")).toMatchObject({
      answer: "Read them all.",
      calls: 30,
    });
    expect(names(api.requests[0])).toEqual(["search_tools", "s__chapter"]);
    expect(names(api.requests.at(-1))).toContain("read_result");
    expect(of("notice").length).toBeLessThanOrEqual(window === 4096 ? 8 : 3);
    expect(api.tooLong).toEqual([]);
    for (const [i, body] of api.requests.entries())
      expect(promptOf(api.usage[i]) + body.max_tokens).toBeLessThanOrEqual(window);
  });

  test("gets a preview of piped input, and pages that fit", async () => {
    const script = (body, { index }) =>
      index === 0 ? use("read_result", { id: /input-\w+/.exec(textOf(body.messages[0]))[0] }) : "done";
    const { agent, api } = await local(script, { window });
    expect((await agent.run("Sum it up.", { input: "a line of the log\n".repeat(2000) })).outcome).toBe(
      "done",
    );
    expect(resultsIn(api.requests[1])[0].text).toMatch(/\[Characters 0 to \d{4} of 36000/);
  });

  test("goes on after a message that did not fit, or that no longer does", async () => {
    const script = (body) =>
      JSON.stringify(body.messages.at(-1)).includes("Summarize") ? "Words." : "Fine.";
    const { agent } = await local(script, { window });
    const words = (share) => "word ".repeat(window * share);
    await agent.run(words(0.5));
    const outcomes = [];
    for (const message of [words(0.5), words(2), "Hi."])
      outcomes.push((await agent.resume("last", message)).outcome);
    expect(outcomes).toEqual(["done", "incomplete", "done"]);
  });

  test("refuses a task that does not fit, and says what sets the window", async () => {
    const { agent, api } = await local([], { window });
    const { outcome, reason } = await agent.run("word ".repeat(window));
    expect([outcome, api.requests, api.tooLong]).toEqual(["incomplete", [], []]);
    expect(reason).toContain(`of ${window} tokens, which the server's --ctx-size sets`);
  });
});

describe("images", () => {
  const tools = { shot: () => ({ content: [{ type: "image", data: PIXEL, mimeType: "image/png" }] }) };

  test("go beside the result, where a server looks for them", async () => {
    const { agent, api } = await local([use("s__shot"), "seen"], { pages: llamaCpp(4096, true), tools });
    await agent.run("go");
    expect(api.requests[1].messages[2].content.map(({ type }) => type)).toEqual(["tool_result", "image"]);
  });

  test("are named as unseen to a model that takes none, and refused from the user", async () => {
    const { agent, api } = await local([use("s__shot"), "unseen"], { tools });
    await agent.run("go");
    expect(resultsIn(api.requests[1])[0].text).toContain("this model takes no images");
    const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PIXEL } };
    expect(await agent.run([image])).toMatchObject({
      outcome: "failed",
      reason: expect.stringContaining("takes no images"),
    });
    expect(JSON.stringify(api.requests)).not.toContain(PIXEL);
  });
});

test.each([
  '<tool_call>\n{"name": "s__ping", "arguments": {}}\n</tool_call>',
  'Sure.\n<tool_call>[{"name": "nothing"',
  '```json\n{"name": "s__ping", "parameters": {}}\n```',
  'I will call it.\n{"name":"s__ping","arguments":{}}',
  "[s__ping(n=14)]",
  "<think>Hmm.</think>",
  { content: use("s__ping", { a: 1 }), fault: "bad-json" },
])("a call that could not be read is no answer: %j", async (reply) => {
  const { agent, api, server } = await local(() => reply);
  expect(await agent.run("go")).toMatchObject({ outcome: "incomplete", answer: "" });
  expect(textOf(api.requests[1].messages.at(-1))).toContain("could not be read");
  expect(server.calls()).toEqual([]);
});

test("nor are the host's own words about it, said back", async () => {
  const parrot = (body, { index }) =>
    index % 2 ? textOf(body.messages.at(-1)).replace("[toolhelm] ", "") : '<tool_call>{"name"';
  expect(await (await local(parrot)).agent.run("go")).toMatchObject({ outcome: "incomplete", answer: "" });
});

test("an answer may speak of such a call", async () => {
  const answer = 'Qwen writes `<tool_call>{"name": "x"}`.';
  const { agent } = await local([answer]);
  expect((await agent.run("go")).answer).toBe(answer);
});

test("an endpoint that cannot count is not sent what may not fit its window", async () => {
  const config = { context: { windowTokens: 4096 } };
  const { agent, api } = await local(["A wrong answer."], { window: 100_000, pages: {}, config });
  expect(await agent.run("word ".repeat(3000))).toMatchObject({
    outcome: "incomplete",
    cause: "context_window",
  });
  expect(api.requests).toEqual([]);
});

test("an unknown endpoint whose count shrinks has cut the prompt", async () => {
  const counted = (content, input_tokens) => ({ content, usage: { input_tokens } });
  const script = [counted(use("s__ping"), 900), counted("A wrong answer.", 700)];
  const { agent } = await local(script, { pages: {} });
  expect(await agent.run("go")).toMatchObject({
    outcome: "failed",
    answer: "",
    reason: expect.stringContaining("has cut"),
  });
});

test("a run begun on Claude goes on with a local model, with the tools that it had loaded", async () => {
  const server = await scriptedHttp({ tools: { ping: () => "pong", other: () => "" } });
  const claude = await standIn([use("search_tools", { query: "ping" }), "Loaded."], { thinking: false });
  const llama = await standIn([use("s__ping"), "Pinged."], {
    plain: true,
    thinking: false,
    pages: llamaCpp(8192),
  });
  const config = {
    mcpServers: { s: server.entry },
    permissions: { allow: ["s.*"] },
    context: { deferAboveTokens: 0 },
  };
  const place = project(config, { api: claude });
  await place.cli("run", "go");
  const { stdout } = await place.start(["resume", "last", "now ping"], { env: llama.env }).done;
  expect(stdout).toBe("Pinged.\n");
  expect(names(llama.requests[0]).filter((name) => name.startsWith("s__"))).toEqual(["s__ping"]);
  expect((await place.cli("replay", "last")).code).toBe(0);
});

test("an eval recorded on a local server replays without it", async () => {
  const llama = await standIn(["hi"], { plain: true, thinking: false, pages: llamaCpp(4096) });
  const suite = {
    cases: [{ name: "greets", task: "go", expect: { answer: { equals: "hi" }, maxCostUsd: 1e-9 } }],
  };
  const { cli } = project({ baseURL: llama.url, model: "m" }, { files: { "suite.json": suite } });
  expect((await cli("eval", "suite.json", "--record")).code).toBe(0);
  await llama.close();
  expect(await cli("eval", "suite.json", "--replay")).toMatchObject({ code: 0 });
});
