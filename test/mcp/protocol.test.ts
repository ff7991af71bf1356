import { INVALID_SPAN_CONTEXT, trace } from "@opentelemetry/api";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { agentWith } from "../support/agent.ts";
import { use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";
import { names, open, overHttp, overStdio, textOf } from "./support.ts";

describe.each([
  ["stdio", "legacy", overStdio, "2025-11-25"],
  ["stdio", "modern", overStdio, "2026-07-28"],
  ["HTTP", "legacy", overHttp, "2025-11-25"],
  ["HTTP", "modern", overHttp, "2026-07-28"],
])("%s, %s", (_transport, era, start, protocol) => {
  test("lists and results come back as they were sent, however odd", async () => {
    const { server } = await start({
      era,
      instructions: "Be kind.",
      tools: {
        odd: {
          outputSchema: { description: "x" },
          run: () => ({ content: [{ type: "hologram", depth: 3 }], structuredContent: 7 }),
        },
        shapeless: { inputSchema: "none", run: () => ({ content: "text", isError: true }) },
      },
    });
    expect(await server.list()).toEqual({
      protocol,
      instructions: "Be kind.",
      prompts: [],
      tools: [
        { name: "odd", inputSchema: { type: "object" }, outputSchema: { description: "x" } },
        { name: "shapeless", inputSchema: "none" },
      ],
    });
    expect(await server.call("odd", {})).toEqual({
      kind: "result",
      notes: [],
      session: server.session,
      result: { content: [{ type: "hologram", depth: 3 }], structuredContent: 7 },
    });
    expect((await server.call("shapeless", {})).result).toEqual({ content: "text", isError: true });
    expect(await server.call("absent", {})).toEqual({
      kind: "rejected",
      message: "Unknown tool absent (error -32602)",
      notes: [],
      session: server.session,
    });
  });

  test("an undeclared burst of list changes costs one fetch, and no change costs none", async () => {
    const { server, received } = await start({
      era,
      tools: {
        unlock: (_, { tools, notify }) => {
          if (tools.length === 1) tools.push({ name: "secret", run: () => "found" });
          for (let n = 0; n < 20; n++) notify("notifications/tools/list_changed");
          return "ok";
        },
      },
    });
    const before = await server.list();
    expect(await server.list()).toBe(before);
    await server.call("unlock", {});
    const [after, again] = await Promise.all([server.list(), server.list()]);
    expect(names(after)).toEqual(["unlock", "secret"]);
    expect(again).toBe(after);
    expect(received("tools/list")).toHaveLength(2);
    await server.call("unlock", {});
    expect(await server.list()).toBe(after);
  });

  test("cancelling reaches the server, and the next call works", async () => {
    const { server, log } = await start({
      era,
      tools: {
        hang: (_, { never, progress, response, record }) => {
          response?.on("close", () => record({ dropped: true }));
          progress(1);
          return never;
        },
        ping: () => "pong",
      },
    });
    const controller = new AbortController();
    const outcome = await server.call(
      "hang",
      {},
      { signal: controller.signal, onProgress: () => controller.abort() },
    );
    expect(outcome).toMatchObject({ kind: "unknown", message: "The call was cancelled." });
    const sign =
      era === "modern" && start === overHttp ? { dropped: true } : { method: "notifications/cancelled" };
    await vi.waitFor(() => expect(log()).toContainEqual(expect.objectContaining(sign)), {
      interval: 5,
      timeout: 5000,
    });
    expect(await server.call("ping", {}, { signal: controller.signal })).toMatchObject({ kind: "unsent" });
    expect(textOf(await server.call("ping", {}))).toBe("pong");
  });
});

test("a handshake with nulls and gaps is accepted", async () => {
  const initialize = () => ({
    protocolVersion: "2024-11-05",
    capabilities: { tools: {}, prompts: null },
    instructions: null,
  });
  const { server } = await overHttp({ methods: { initialize } });
  expect(await server.list()).toEqual({ protocol: "2024-11-05", tools: [], prompts: [] });
});

test("requests become spans only when tracing is on", async () => {
  const ended = [];
  const start = (name) =>
    Object.assign(trace.wrapSpanContext(INVALID_SPAN_CONTEXT), { end: () => ended.push(name) });
  trace.setGlobalTracerProvider({ getTracer: () => ({ startSpan: start }) });
  onTestFinished(() => trace.disable());
  const { entry } = await scriptedHttp({ era: "modern", tools: { ping: () => "pong" } });
  await open(entry).call("ping", {});
  expect(ended).toEqual([]);
  await open(entry, { tracing: true }).call("ping", {});
  expect(ended).toContain("tools/call ping");
});

describe("pages", () => {
  const paged = (page) => overHttp({ methods: { "tools/list": page } });

  test("follows more cursors than the SDK would, the empty one included", async () => {
    const { server } = await paged(({ cursor }) => {
      const n = cursor === undefined ? 0 : cursor === "" ? 1 : Number(cursor);
      return { tools: [{ name: `t${n}` }], nextCursor: n === 0 ? "" : n < 69 ? String(n + 1) : null };
    });
    expect(names(await server.list())).toEqual(Array.from({ length: 70 }, (_, n) => `t${n}`));
  });

  test("an empty cursor that only starts the list over ends it", async () => {
    const { server } = await paged(() => ({ tools: [{ name: "only" }], nextCursor: "" }));
    expect(names(await server.list())).toEqual(["only"]);
  });

  test.each([
    ["a cursor that never moves", () => ({ tools: [{ name: "a" }], nextCursor: "again" })],
    [
      "empty pages",
      ({ cursor = "" }) => ({ tools: cursor ? [] : [{ name: "a" }], nextCursor: `${cursor}x` }),
    ],
    [
      "the same page under new cursors",
      ({ cursor = "" }) => ({ tools: [{ name: "a" }], nextCursor: `${cursor}x` }),
    ],
  ])("a list with %s is used as far as it goes, with a warning", async (_, page) => {
    const { server, received } = await paged(page);
    expect(await server.list()).toMatchObject({
      tools: [{ name: "a" }],
      warnings: [expect.stringMatching(/never ends/)],
    });
    expect(received("tools/list").length).toBeLessThan(30);
  });

  test.each([
    ["too many tools", () => ({ tools: Array(10_001).fill({ name: "a" }) }), /more than 10,000 tools/],
    ["no list", () => ({ tools: "many" }), /is not a list/],
  ])("refuses %s", async (_, page, message) => {
    const { server, received } = await paged(page);
    expect((await server.list()).failure).toMatch(message);
    expect(received("tools/list").length).toBeLessThan(110);
  });

  test("a refresh that fails keeps the last good list, and is tried once more", async () => {
    const { server, received } = await overHttp({
      methods: {
        "tools/list": (_, { state, fail }) =>
          state.broken ? fail(-32603, "down") : { tools: [{ name: "a" }] },
        "tools/call": (_, { state, notify }) => {
          state.broken = true;
          notify("notifications/tools/list_changed");
          return {};
        },
      },
    });
    const before = await server.list();
    await server.call("a", {});
    for (let n = 0; n < 4; n++) expect(await server.list()).toBe(before);
    expect(received("tools/list")).toHaveLength(3);
  });

  test("a list is fetched again once its time to live is over", async () => {
    let version = 0;
    const { server } = await overHttp({
      era: "modern",
      methods: { "tools/list": () => ({ tools: [{ name: `v${version}` }], ttlMs: 1 }) },
    });
    await server.list();
    version++;
    await vi.waitFor(async () => expect(names(await server.list())).toEqual(["v1"]), { interval: 5 });
  });

  test.each([
    [0, 3],
    [60_000, 1],
  ])("a list with ttlMs %i is fetched %i times for three requests to the model", async (ttlMs, fetches) => {
    const { entry, received } = await scriptedHttp({
      era: "modern",
      methods: {
        "tools/list": (_, { state }) => ({
          tools: [{ name: "a" }, ...(state.called ? [{ name: "b" }] : [])],
          ttlMs,
        }),
        "tools/call": (_, { state }) => Object.assign(state, { called: true }) && {},
      },
    });
    vi.useFakeTimers({ toFake: ["performance"] });
    onTestFinished(() => void vi.useRealTimers());
    const script = [[use("s__a", { n: 1 }), use("s__a", { n: 2 })], use("s__a", {}), "Done."];
    const { agent, api } = await agentWith(script, { mcpServers: { s: entry } });
    await agent.run("go");
    expect(received("tools/list")).toHaveLength(fetches);
    expect(JSON.stringify(api.requests[1].messages).includes("s__b")).toBe(ttlMs === 0);
  });
});

describe("clocks", () => {
  const tools = {
    slow: async ({ steps }, { sleep, progress }) => {
      for (let n = 1; n <= steps; n++) {
        progress(n, { total: steps, message: "working" });
        await sleep(20);
      }
      return "done";
    },
    hang: (_, { never }) => never,
  };

  test("progress carries a call past its timeout", async () => {
    const { server } = await overHttp({ tools }, { timeoutSeconds: 0.4 });
    const onProgress = vi.fn();
    expect(textOf(await server.call("slow", { steps: 25 }, { onProgress }))).toBe("done");
    expect(onProgress).toHaveBeenLastCalledWith({ progress: 25, total: 25, message: "working" });
  });

  test("but not past the total limit", async () => {
    const { server } = await overHttp({ tools }, { maxCallSeconds: 0.1 });
    expect(await server.call("slow", { steps: 50 })).toMatchObject({
      kind: "unknown",
      message: expect.stringContaining("maxCallSeconds"),
    });
  });

  test("silence ends the call with a cancel notice, and even a safe call is not repeated", async () => {
    const hang = { annotations: { readOnlyHint: true }, run: tools.hang };
    const { server, received, calls } = await overHttp(
      { tools: { hang } },
      { timeoutSeconds: 0.05, trust: true },
    );
    expect(await server.call("hang", {})).toMatchObject({
      kind: "unknown",
      message: expect.stringContaining("timeoutSeconds"),
    });
    await vi.waitFor(() => expect(received("notifications/cancelled")).toHaveLength(1), { interval: 5 });
    expect(calls()).toHaveLength(1);
  });
});

describe("resources and prompts", () => {
  test("resources become two tools, under free names, with one cursor for both lists", async () => {
    const { server } = await overHttp({
      era: "modern",
      capabilities: { tools: {}, resources: {} },
      tools: { read_resource: () => "the server's own" },
      methods: {
        "resources/list": ({ cursor }) =>
          cursor === "a&b=c"
            ? { resources: [{ uri: "x:2" }] }
            : { resources: [{ uri: "x:1", icons: [] }, null], nextCursor: "a&b=c" },
        "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: "x:{n}" }] }),
        "resources/read": ({ uri }) => ({ contents: [{ uri, text: "body" }] }),
      },
    });
    expect(names(await server.list())).toEqual(["read_resource", "list_resources", "mcp_read_resource"]);
    const { nextCursor, ...first } = JSON.parse(textOf(await server.call("list_resources", {})));
    expect(first).toEqual({ resources: [{ uri: "x:1" }], resourceTemplates: [{ uriTemplate: "x:{n}" }] });
    expect(textOf(await server.call("list_resources", { cursor: nextCursor }))).toBe(
      '{"resources":[{"uri":"x:2"}]}',
    );
    expect((await server.call("list_resources", { cursor: "made up" })).result.isError).toBe(true);
    expect(textOf(await server.call("read_resource", {}))).toBe("the server's own");
    expect((await server.call("mcp_read_resource", { uri: "x:1" })).result.content).toEqual([
      { type: "resource", resource: { uri: "x:1", text: "body" } },
    ]);
  });

  test("a server may have only resources, and only one of their lists", async () => {
    const { server } = await overHttp({
      capabilities: { resources: {} },
      methods: { "tools/list": undefined, "resources/list": () => ({ resources: [] }) },
    });
    expect(names(await server.list())).toEqual(["list_resources", "read_resource"]);
    expect(textOf(await server.call("list_resources", {}))).toBe('{"resources":[],"resourceTemplates":[]}');
  });

  test("a bad prompt costs only itself, and a broken prompt list costs no tool", async () => {
    const script = (list) => ({
      capabilities: { tools: {}, prompts: {} },
      tools: { a: () => "" },
      methods: { "prompts/list": list },
    });
    const good = await overHttp(
      script(() => ({ prompts: [7, { name: "p", arguments: [{ name: "x", required: true }, 1] }] })),
    );
    expect((await good.server.list()).prompts).toEqual([
      { name: "p", arguments: [{ name: "x", required: true }] },
    ]);
    await expect(good.server.getPrompt("p", {})).rejects.toThrow(
      "The prompt fixture.p failed: Method not found",
    );
    const broken = await overHttp(script(undefined));
    expect(await broken.server.list()).toMatchObject({
      tools: [{ name: "a" }],
      warnings: [expect.stringContaining("prompts")],
    });
  });
});
