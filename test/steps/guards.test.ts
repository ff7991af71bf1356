import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { agentWith } from "../support/agent.ts";
import { serverToolResult, serverToolUse, text, use } from "../support/api/vitest.ts";
import { listen, scriptedHttp } from "../support/servers/index.ts";

async function withTools(script, config = {}, options = {}) {
  let polls = 0;
  const server = await scriptedHttp({
    tools: {
      echo: ({ v }) => `${v}`,
      poll: () => `${++polls}`,
      big: () => "x".repeat(50_000),
      hang: (_, { never }) => never,
    },
  });
  return { server, ...(await agentWith(script, { mcpServers: { s: server.entry }, ...config }, options)) };
}

test("turns: the last calls are answered, and resume starts a new allowance", async () => {
  const { agent, server } = await withTools(() => use("s__poll", {}), { limits: { maxTurns: 3 } });
  expect(await agent.run("go")).toMatchObject({ outcome: "limit", limit: "turns", turns: 3, calls: 3 });
  expect(await agent.resume("last")).toMatchObject({ limit: "turns", turns: 6 });
  expect(server.calls()).toHaveLength(6);
});

test("a pause does not start a new allowance, and a new message does", async () => {
  const { agent } = await withTools(() => use("s__poll", {}), {
    limits: { maxTurns: 2 },
    permissions: { ask: ["s.poll"] },
  });
  expect(await agent.run("go")).toMatchObject({ outcome: "paused", turns: 1 });
  expect(await agent.resume("last", { allow: ["s.poll"] })).toMatchObject({ outcome: "paused", turns: 2 });
  expect(await agent.resume("last", { allow: ["s.poll"] })).toMatchObject({
    limit: "turns",
    turns: 2,
    calls: 2,
  });
  expect(await agent.resume("last", "more")).toMatchObject({ outcome: "paused", turns: 3 });
});

test("dollars are never overshot, even at one token a byte and with replies as long as allowed", async () => {
  let wordy = false;
  const { agent, api } = await withTools(
    (_, { index }) =>
      wordy && index % 3 === 2 ? text("word ".repeat(40_000)) : use("s__echo", { v: `${index}`.repeat(400) }),
    { limits: { maxTurns: 1000 } },
    { api: { bytesPerToken: 1, keepRequests: false } },
  );
  const billed = (usage) =>
    (2 * usage.input_tokens +
      10 * usage.output_tokens +
      2.5 * usage.cache_creation_input_tokens +
      0.1 * usage.cache_read_input_tokens) /
    1e6;
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 150 }), fc.boolean(), async (millis, long) => {
    wordy = long;
    const from = api.usage.length;
    const result = await agent.run("go", { maxCostUsd: millis / 1000 });
    const spent = api.usage.slice(from).reduce((sum, usage) => sum + billed(usage), 0);
    expect(result).toMatchObject({ outcome: "limit", limit: "cost" });
    expect(result.costUsd).toBeCloseTo(spent, 7);
    expect(spent).toBeLessThanOrEqual(millis / 1000);
    if (millis > 50) expect(spent).toBeGreaterThan(millis / 3000);
  });
  await fc.assert(property, { seed: 5, numRuns: 25 });
});

test("a loose bound on the prompt does not stop a run that can be paid for", async () => {
  const { agent } = await agentWith(["fine"]);
  expect((await agent.run("go", { input: "word ".repeat(8000), maxCostUsd: 0.05 })).outcome).toBe("done");
});

test("web searches are allowed for with the pages that they bring, and are fewer if dollars are", async () => {
  // As much as the recorded replies of the API show: 40,000 tokens a search.
  const greedy = ({ tools }) => {
    const uses = tools.at(-1).max_uses;
    const usage = { input_tokens: 40_000 * uses, server_tool_use: { web_search_requests: uses } };
    return { content: "Found.", usage };
  };
  const { agent, api, of } = await agentWith(greedy, {
    serverTools: [{ type: "web_search_20250305", name: "web_search", max_uses: 20 }],
  });
  expect((await agent.run("go", { maxCostUsd: 0.5 })).costUsd).toBeLessThan(0.5);
  expect(of("notice")[0].text).toContain("room for 1 use");
  expect(await agent.run("go", { maxCostUsd: 0.1 })).toMatchObject({ limit: "cost" });
  await agent.run("go", { maxCostUsd: 20 });
  expect(api.requests.map(({ tools }) => tools.at(-1).max_uses)).toEqual([1, 20]);
});

const FETCH = { type: "web_fetch_20250910", name: "web_fetch" };
const fetched = (source) => {
  const call = serverToolUse("web_fetch", { url: "https://example.com" });
  const page = { type: "web_fetch_result", url: call.input.url, content: { type: "document", source } };
  return [call, serverToolResult(call, page)];
};

test.each([
  ["the Claude API", {}],
  ["a gateway with no cache", { plain: true }],
])(
  "fetches of the longest pages, each read again in every pass, stay within the limit on %s",
  async (_, config) => {
    const greedy = ({ tools }) => {
      const { max_uses: uses, max_content_tokens: page } = tools.at(-1);
      const again = 5000 * uses + (page * uses * (uses - 1)) / 2;
      const usage = config.plain
        ? { input_tokens: 1000 + page * uses + again }
        : { cache_creation_input_tokens: 1000 + page * uses, cache_read_input_tokens: again };
      return { content: "Read.", usage };
    };
    for (const cap of [undefined, 30_000, 300_000]) {
      const serverTools = [{ ...FETCH, max_content_tokens: cap }];
      const { agent, api } = await agentWith(greedy, { serverTools, ...config });
      for (const maxCostUsd of [0.15, 0.6, 2, 50]) {
        const { outcome, costUsd } = await agent.run("go", { maxCostUsd });
        expect(outcome).toBe("done");
        expect(costUsd).toBeLessThan(maxCostUsd);
      }
      expect(api.requests.at(-1).tools.at(-1)).toMatchObject({
        max_uses: 5,
        max_content_tokens: cap ?? 100_000,
      });
    }
  },
);

test("a fetched document that is too dear ends the request, and the run says what it has used", async () => {
  const page = fetched({ type: "text", media_type: "text/plain", data: "word ".repeat(400_000) });
  const { agent, of } = await agentWith([{ content: [...page, "Read."], fault: "stall" }], {
    serverTools: [FETCH],
  });
  const result = await agent.run("go", { maxCostUsd: 0.5 });
  expect(result).toMatchObject({ outcome: "limit", limit: "cost" });
  expect(result.costUsd).toBeGreaterThan(1);
  expect(of("notice").at(-1).text).toMatch(/used \$1\.\d+ of its limit of \$0\.5/);
});

test("a stream that breaks after a search is counted with it", async () => {
  const search = serverToolUse();
  const hit = { type: "web_search_result", url: "u", title: "t", encrypted_content: "E".repeat(120_000) };
  const broken = { content: [search, serverToolResult(search, [hit]), "Found it."], fault: "drop" };
  const serverTools = [{ type: "web_search_20250305", name: "web_search" }];
  const { agent } = await agentWith([broken, "Done."], { serverTools });
  const { usage, costUsd } = await agent.run("go");
  expect(usage.webSearches).toBe(1);
  expect(costUsd).toBeGreaterThan(0.1);
});

test("thinking that a dollar limit leaves no room for is not dropped in silence", async () => {
  const { agent, api, of } = await agentWith(["Hi."], { model: "claude-haiku-4-5", thinking: true });
  await agent.run("go", { maxCostUsd: 0.012 });
  expect(api.requests[0].thinking).toBeUndefined();
  expect(of("notice")[0].text).toContain("Raise the cost limit");
});

test("an unknown model costs the highest rate until its price is set", async () => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 1000,
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: 0,
  };
  const script = () => ({ content: [text("hi")], usage });
  const unknown = await agentWith(script, { model: "claude-next" });
  expect((await unknown.agent.run("go")).costUsd).toBe(0.06);
  expect(unknown.of("notice")[0].text).toContain('"prices": { "claude-next"');
  const priced = await agentWith(script, {
    model: "claude-next",
    prices: { "claude-next": { input: 1, output: 2 } },
  });
  expect((await priced.agent.run("go")).costUsd).toBe(0.003);
  expect(priced.of("notice")).toEqual([]);
});

test("time cancels the call in flight, and the model later learns what ran", async () => {
  const { agent, server, results } = await withTools([
    [use("s__hang", {}), use("s__echo", { v: 1 })],
    "done",
  ]);
  expect(await agent.run("go", { maxSeconds: 2 })).toMatchObject({ outcome: "limit", limit: "time" });
  await vi.waitFor(() => expect(server.received("notifications/cancelled")).toHaveLength(1));
  expect((await agent.resume("last", { maxSeconds: 60 })).outcome).toBe("incomplete");
  expect(results().map(({ text }) => text.split(":")[0])).toEqual([
    "Started, outcome unknown",
    "Not started",
  ]);
});

test.each([
  ["a stalled reply", { content: [text("slow words")], fault: "stall" }, "connection"],
  ["a rate limit", { status: 429, headers: { "retry-after": "2" } }, "rate_limit"],
])("time lost to %s is the API's failure, and the run gets it back", async (_, reply, cause) => {
  const { agent } = await agentWith([reply, "Hi."]);
  expect(await agent.run("go", { maxSeconds: 1.5 })).toMatchObject({ outcome: "failed", cause });
  expect((await agent.resume("last")).answer).toBe("Hi.");
});

test("requests that a proxy drops unanswered count toward the limit", async () => {
  const proxy = await listen((request, response) =>
    request.url === "/v1/messages"
      ? request.resume().on("end", () => request.socket.destroy())
      : response.writeHead(404).end(),
  );
  const { agent } = await agentWith([], { baseURL: proxy.origin, retry: { attempts: 6 } });
  const result = await agent.run("go", { input: "word ".repeat(8000), maxCostUsd: 0.3 });
  expect(result).toMatchObject({ limit: "cost", costUsd: 0 });
});

test("waiting for a person is not active time", async () => {
  const approve = () => sleep(2500, true);
  const { agent } = await withTools([use("s__poll", {}), "done"], { permissions: {} }, { approve });
  expect((await agent.run("go", { maxSeconds: 2.4 })).outcome).toBe("done");
});

test.each([
  ["one call", 1, "s__echo"],
  ["a cycle of three", 3, "s__echo"],
  ["a stored result", 1, "s__big"],
])("no progress with %s: a warning in the result, then a stop", async (_, period, tool) => {
  const { agent, results } = await withTools((_, { turn }) => use(tool, { v: turn % period }));
  expect(await agent.run("go")).toMatchObject({ outcome: "limit", limit: "repeats", turns: 6 * period });
  expect(results(3 * period - 1)[0].text).not.toContain("No progress");
  expect(results(3 * period)[0].text).toContain("No progress");
});

test.each([
  ["polling whose result changes", () => use("s__poll", {})],
  ["one tool with new arguments", (_, { turn }) => use("s__big", { page: turn })],
])("%s is progress", async (_, script) => {
  const { agent, api } = await withTools(script);
  expect(await agent.run("go", { maxTurns: 10 })).toMatchObject({ limit: "turns" });
  expect(JSON.stringify(api.requests.at(-1))).not.toContain("No progress");
});
