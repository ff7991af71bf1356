// Web tools under a dollar limit. The stand-in refuses thinking that is bound to other definitions.
import { expect, test } from "vitest";
import { NO_USAGE } from "../../src/core/state.ts";
import { webSizes } from "../../src/model/web.ts";
import { agentWith } from "../support/agent.ts";
import { serverToolResult, serverToolUse, standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const SEARCH = { type: "web_search_20250305", name: "web_search" };
const FETCH = { type: "web_fetch_20250910", name: "web_fetch" };

function searched(bytes = 100) {
  const call = serverToolUse();
  const hit = { type: "web_search_result", url: "u", title: "t", encrypted_content: "E".repeat(bytes) };
  return [call, serverToolResult(call, [hit])];
}

/** The caps of each request, with repeats left out. */
function capsOver({ requests }) {
  const all = requests.map(({ tools }) =>
    tools
      .flatMap((tool) => (tool.max_uses ? `${tool.max_uses}x${tool.max_content_tokens ?? ""}` : []))
      .join(),
  );
  return all.filter((caps, i) => caps !== all[i - 1]);
}

async function researcher(script, serverTools = [SEARCH], options = {}) {
  let polls = 0;
  const server = await scriptedHttp({ tools: { poll: () => `${++polls}` } });
  return agentWith(script, { serverTools, mcpServers: { s: server.entry } }, options);
}

test("ten turns of searching at the default limit keep the same definitions", async () => {
  const script = (_, { turn }) => (turn < 10 ? [...searched(120_000), use("s__poll")] : "Done.");
  const { agent, api } = await researcher(script, [SEARCH, FETCH]);
  expect((await agent.run("go")).outcome).toBe("done");
  expect(capsOver(api)).toEqual(["3x,3x100000"]);
});

test("caps fall once as the limit nears, and do not rise with a new allowance", async () => {
  const dear = () => ({ content: [...searched(), use("s__poll")], usage: { output_tokens: 10_000 } });
  const { agent, api } = await researcher(dear, [SEARCH, FETCH]);
  const result = await agent.run("go", { maxCostUsd: 3 });
  expect(result.limit).toBe("cost");
  expect(result.costUsd).toBeLessThan(3);
  await agent.resume("last", { maxCostUsd: 50, maxTurns: 2 });
  expect(capsOver(api)).toEqual(["2x,2x100000", "1x,1x10000"]);
});

test("a paused turn keeps its caps, and stops if they cannot be paid for", async () => {
  const paused = () => ({ content: searched(), stop: "pause_turn", usage: { output_tokens: 20_000 } });
  const { agent, api } = await researcher(paused);
  const result = await agent.run("go", { maxCostUsd: 1.5 });
  expect(result.limit).toBe("cost");
  expect(result.costUsd).toBeLessThan(1.5);
  expect(capsOver(api)).toEqual(["3x"]);
});

test("a search that is too dear ends its request", async () => {
  const { agent } = await researcher([{ content: [...searched(900_000), "Found."], fault: "stall" }]);
  expect(await agent.run("go", { maxCostUsd: 0.5, maxSeconds: 20 })).toMatchObject({ limit: "cost" });
});

test("the searches of a broken stream count as what was set aside for them", async () => {
  const broken = ({ tools }) => ({
    content: [
      ...Array.from({ length: tools.find((tool) => tool.max_uses).max_uses }, () => searched()).flat(),
      "Found.",
    ],
    fault: "error",
  });
  const { agent, api } = await researcher(broken);
  expect((await agent.run("go", { maxCostUsd: 1 })).limit).toBe("cost");
  const searches = api.requests.flatMap(({ tools }) => tools.flatMap((tool) => tool.max_uses ?? []));
  // A search of 40,000 tokens costs more than $0.10.
  expect(searches.reduce((sum, uses) => sum + uses)).toBeLessThan(10);
});

const UNCACHED = { input_tokens: 300_000, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 };

test.each([
  ["nothing new", 100, { cache_creation_input_tokens: 150_000 }, ["5x"]],
  ["a search of 150,000 tokens", 450_000, { cache_creation_input_tokens: 150_000 }, ["5x", "1x"]],
  ["an endpoint that ignores cache markers", 100, UNCACHED, ["5x", "1x"]],
])("a request is planned by what the last one showed: %s", async (_, bytes, usage, caps) => {
  const { agent, api } = await researcher([
    { content: [...searched(bytes), use("s__poll")], usage },
    "Done.",
  ]);
  expect((await agent.run("go", { maxCostUsd: 2.2 })).outcome).toBe("done");
  expect(capsOver(api)).toEqual(caps);
});

test("a run that has passed its limit gives its answer and exit 4, and replays so", async () => {
  const api = await standIn([{ content: '{"n":1}', usage: { input_tokens: 400_000 } }]);
  const files = { "schema.json": { type: "object", properties: { n: { type: "number" } } } };
  const { cli } = project({ serverTools: [SEARCH] }, { api, files });
  const { code, json } = await cli(
    "run",
    "go",
    "--max-cost",
    "0.5",
    "--output-schema",
    "schema.json",
    "--json",
  );
  expect([code, json.limit, json.output]).toEqual([4, "cost", { n: 1 }]);
  expect((await cli("replay", "last")).code).toBe(0);
  expect(await cli("resume", "last")).toMatchObject({ code: 0, stdout: '{"n":1}\n' });
});

test("a count that leaves out the web results is not believed", async () => {
  const first = {
    content: [...searched(150_000), use("s__poll")],
    usage: { cache_creation_input_tokens: 150_000 },
  };
  const pages = { "/v1/messages/count_tokens": { input_tokens: 1000 } };
  const { agent, api } = await researcher([first], [SEARCH], { api: { pages } });
  expect(await agent.run("go", { maxCostUsd: 0.7 })).toMatchObject({ limit: "cost", calls: 1 });
  expect(api.requests).toHaveLength(1);
});

test.each([
  [true, { cacheWrite: 2000 }, { cacheWrite: 202_000, cacheRead: 104_000 }],
  [false, { input: 2000 }, { input: 306_000 }],
])("the usage shows sizes that the blocks do not, with a cache: %s", (cached, first, all) => {
  const uses = [1000, 1000].map((tokens) => ({ tokens, search: true }));
  expect(webSizes({ ...NO_USAGE, ...first }, { ...NO_USAGE, ...all }, uses, cached)).toEqual({
    largestSearch: 100_000,
    lastPrompt: 202_000,
  });
});
