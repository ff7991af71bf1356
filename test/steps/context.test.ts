// Keeping the prompt small: the cache, tool search, stored results, code mode and compaction.
import { describe, expect, test } from "vitest";
import { FileStore } from "../../src/store/file-store.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const many = (count) =>
  Object.fromEntries(
    Array.from({ length: count }, (_, i) => [
      `tool_${i}`,
      { description: `Handles widget number ${i}. ${"Filler. ".repeat(30)}`, run: () => `ran ${i}` },
    ]),
  );
const weather = { description: "Get the weather forecast for a city.", run: () => "sunny" };
const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}` }));
const names = (tools) => tools.map(({ name }) => name);

async function withTools(tools, script, config = {}, options = {}) {
  const server = await scriptedHttp({ tools });
  const { entry, ...rest } = config;
  return {
    server,
    ...(await agentWith(script, { mcpServers: { s: { ...server.entry, ...entry } }, ...rest }, options)),
  };
}

describe("the cache", () => {
  test("over 95% of a 50-turn run's prompt tokens are read from it", async () => {
    const tools = { ...many(30), get: ({ n }) => `${n} `.repeat(100) };
    const { agent } = await withTools(tools, (_, { turn }) =>
      turn < 49 ? use("s__get", { n: turn }) : "done",
    );
    const { usage, turns } = await agent.run("go");
    expect(turns).toBe(50);
    expect(usage.cacheRead / (usage.cacheRead + usage.cacheWrite + usage.input)).toBeGreaterThan(0.95);
  });

  test("the prefix is the same bytes whatever order a server lists in", async () => {
    const prefixOf = async (tools) => {
      const { agent, api } = await withTools(tools, ["done"]);
      await agent.run("go");
      return JSON.stringify([api.requests[0].tools, api.requests[0].system[0]]);
    };
    expect(await prefixOf(many(200))).toBe(
      await prefixOf(Object.fromEntries(Object.entries(many(200)).reverse())),
    );
  });
});

describe("tool search", () => {
  test("past the threshold tools are deferred, indexed, and loaded by words or by name", async () => {
    const search = (query) => use("search_tools", { query });
    const script = [
      [search("weather forecast"), search("s.tool_7"), search("s.tool_8"), search("zzzz")],
      use("s__forecast", {}),
      "done",
    ];
    const { agent, api, results } = await withTools({ ...many(200), forecast: weather }, script, {
      entry: { alwaysLoad: ["tool_1"] },
      permissions: { allow: ["*"], deny: ["s.tool_8"] },
    });
    await agent.run("go");
    const { tools, system } = api.requests[0];
    expect(names(tools.filter((tool) => !tool.defer_loading))).toEqual([
      "search_tools",
      "read_result",
      "run_code",
      "report_failure",
      "s__tool_1",
    ]);
    expect(system[0].text).toMatch(/s: forecast tool_0 /);
    expect(results(1)[0].content[0]).toEqual({ type: "tool_reference", tool_name: "s__forecast" });
    expect(results(1)[1].content).toEqual([{ type: "tool_reference", tool_name: "s__tool_7" }]);
    expect(
      results(1)
        .slice(2)
        .map(({ text }) => text.slice(0, 15)),
    ).toEqual(["No tool fits. T", "No tool fits. T"]);
    expect(results(2)[0].text).toBe("sunny");
  });

  test("of thousands of tools, one that was not sent is appended when it is found", async () => {
    const script = [use("search_tools", { query: "s__tool_999" }), use("s__tool_999", {}), "done"];
    const { agent, api, results } = await withTools(many(5000), script);
    await agent.run("go");
    expect(names(api.requests[0].tools)).not.toContain("s__tool_999");
    expect(api.requests[0].system[0].text.length).toBeLessThan(7000);
    expect(results()[0].text).toBe("ran 999");
  });
});

describe("stored results", () => {
  test("8 KB arrives whole; more is previewed, searched, and passed on by its id", async () => {
    const page = `${"a line of filler\n".repeat(20_000)}the needle\n${"more\n".repeat(1000)}`;
    const get = use("s__get", {});
    const script = [
      [get, use("s__small", {})],
      [
        use("read_result", { id: get.id, pattern: "needle" }),
        use("s__put", { body: `{{result:${get.id}}}` }),
        use("read_result", { id: "../x" }),
      ],
      "done",
    ];
    const tools = { get: () => page, small: () => "é".repeat(4096), put: ({ body }) => `${body === page}` };
    const { agent, results } = await withTools(tools, script, { context: { storeAboveBytes: 8192 } });
    await agent.run("go");
    expect(results(1)[0].text).toContain(get.id);
    expect(results(1)[0].text.length).toBeLessThan(3000);
    expect(results(1)[1].text).toBe("é".repeat(4096));
    expect(results(2)).toMatchObject([
      { text: expect.stringContaining("the needle") },
      { text: "true" },
      { isError: true },
    ]);
  });

  test("large piped input is stored too", async () => {
    const { agent, results } = await agentWith(({ messages }, { turn }) =>
      turn
        ? "done"
        : use("read_result", { id: /input-\w+/.exec(messages[0].content[1].text)[0], pattern: "needle" }),
    );
    expect(
      (await agent.run("go", { input: `${"hay\n".repeat(500_000)}a needle\n${"hay\n".repeat(99)}` })).usage
        .cacheWrite,
    ).toBeLessThan(5000);
    expect(results()[0].text).toContain("a needle");
  });
});

describe("code mode", () => {
  test("inner calls are recorded, and only what the script returns enters the prompt", async () => {
    const code = `const pages = await Promise.all([1, 2, 3].map((page) => call("s.rows", { page })));
      return pages.flatMap(({ data }) => data).filter(({ id }) => id === 4321).length;`;
    const { agent, results, of } = await withTools({ rows: () => JSON.stringify(rows(5000)) }, [
      use("run_code", { code }),
      "done",
    ]);
    expect((await agent.run("go")).calls).toBe(4);
    expect(results()).toMatchObject([{ text: "3", isError: false }]);
    expect(of("result").filter(({ parent }) => parent)).toHaveLength(3);
  });

  test("rules hold inside a script", async () => {
    const code =
      'await call("s.a", {}); await call("s.b", {}).catch((e) => console.log(e.message)); await call("s.b", {});';
    const { agent, results, server } = await withTools(
      { a: () => "", b: () => "" },
      [use("run_code", { code }), "done"],
      {
        permissions: { allow: ["s.a"], deny: ["s.b"] },
      },
    );
    expect((await agent.run("go")).outcome).toBe("incomplete");
    for (const part of ["Denied by", "1 × s.a (ok)"]) expect(results()[0].text).toContain(part);
    expect(names(server.calls())).toEqual(["a"]);
  });
});

describe("compaction", () => {
  const isSummary = (body) => /Reply with only the summary/.test(JSON.stringify(body.messages.at(-1)));
  function job(steps) {
    let step = 0;
    return (body) =>
      isSummary(body) ? `summary after step ${step}` : step < steps ? use("s__get", { n: ++step }) : "done";
  }
  const tools = { get: ({ n }) => `result ${n} ${"x".repeat(4000)}` };

  test("comes before the window fills, keeps the task, counts its cost, and leaves the journal whole", async () => {
    const { agent, api, server } = await withTools(
      tools,
      job(45),
      { context: { windowTokens: 12_000 } },
      { api: { windowTokens: 12_000 } },
    );
    const result = await agent.run("the exact task");
    expect(result).toMatchObject({ outcome: "done", turns: 46 });
    expect(api.tooLong).toEqual([]);
    expect(api.requests.filter(isSummary).length).toBeGreaterThan(2);
    expect(JSON.stringify(api.requests.at(-1).messages[0])).toMatch(/the exact task.*summary after step/);
    expect(result.usage.output).toBe(api.usage.reduce((sum, usage) => sum + usage.output_tokens, 0));
    expect(server.calls()).toHaveLength(45);
    let results = 0;
    for await (const fact of new FileStore().read(result.runId)) results += fact.type === "result";
    expect(results).toBe(45);
  });

  test("works in pieces when the history is several times what the API takes, and the full text can be read back", async () => {
    const first = await withTools(tools, job(30));
    const { runId } = await first.agent.run("the exact task");
    const small = await standIn(
      (body) => {
        const id = /history-\d+/.exec(JSON.stringify(body.messages[0]))?.[0];
        if (isSummary(body)) return "a piece's summary";
        return body.messages.length === 1 ? use("read_result", { id, pattern: "result 17 " }) : "done again";
      },
      { windowTokens: 8000 },
    );
    const { agent } = await agentWith([], { baseURL: small.url, mcpServers: { s: first.server.entry } });
    expect((await agent.resume(runId, "one more thing")).answer).toBe("done again");
    const pieces = small.requests.filter(isSummary).map((body) => JSON.stringify(body.messages));
    expect(pieces.length).toBeGreaterThan(3);
    expect(pieces[1]).toContain("a piece's summary");
    expect(JSON.stringify(small.requests.at(-1).messages[0])).toMatch(/the exact task.*one more thing/);
    expect(resultsIn(small.requests.at(-1))[0].text).toContain("result 17");
  });

  test("a task that cannot fit ends the run with the reason", async () => {
    const { agent } = await agentWith([], {}, { api: { windowTokens: 1000 } });
    expect(await agent.run("word ".repeat(2000))).toMatchObject({
      outcome: "incomplete",
      reason: expect.stringContaining("Shorten"),
    });
  });

  test("a 2,000-turn run finishes, and its requests do not grow", async () => {
    let longest = 0;
    const next = job(1999);
    const script = (body) => {
      longest = Math.max(longest, body.messages.length);
      const reply = next(body);
      return typeof reply === "string" ? reply : use("read_result", { id: `none-${reply.input.n}` });
    };
    const config = { context: { compactAtTokens: 4000 }, limits: { maxTurns: 2000, maxCostUsd: 100 } };
    const { agent } = await agentWith(script, config, { api: { keepRequests: false } });
    expect(await agent.run("go")).toMatchObject({ outcome: "done", turns: 2000 });
    expect(longest).toBeLessThan(150);
  }, 120_000);
});

test("a plain endpoint gets its own key, spelled-out errors, search and stored results", async () => {
  const get = use("s__big", {});
  const local = await standIn(
    [
      [use("search_tools", { query: "weather" }), use("nothing", {}), get],
      [use("s__forecast", {}), use("read_result", { id: get.id, pattern: "row 4321" })],
      "done",
    ],
    { plain: true, thinking: false },
  );
  process.env.ANTHROPIC_CUSTOM_HEADERS = "X-Gateway-Key: for-anthropic-only";
  const tools = { ...many(200), forecast: weather, big: () => JSON.stringify(rows(5000)) };
  const { agent, api } = await withTools(tools, [], { baseURL: local.url, apiKey: "local-key", plain: true });
  const result = await agent.run("go").finally(() => delete process.env.ANTHROPIC_CUSTOM_HEADERS);
  expect(result.outcome).toBe("done");
  expect(local.headers[0].authorization).toBe("Bearer local-key");
  expect(JSON.stringify(local.headers)).not.toMatch(
    new RegExp(`${api.env.ANTHROPIC_API_KEY}|for-anthropic-only`),
  );
  expect(local.requests.map((body) => names(body.tools).includes("s__forecast"))).toEqual([
    false,
    true,
    true,
  ]);
  expect(resultsIn(local.requests[1])[1].text).toMatch(/^Error: Unknown tool/);
  expect(resultsIn(local.requests[2])).toMatchObject([
    { text: "sunny" },
    { text: expect.stringContaining("row 4321") },
  ]);
});
