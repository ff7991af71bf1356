import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { describe, expect, test } from "vitest";
import { MAX_MESSAGE_BYTES } from "../../src/mcp/link.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { listen, scriptedHttp } from "../support/servers/index.ts";
import { names, open, overHttp, textOf } from "./support.ts";

const ping = () => "pong";
const answering = (method, answer) => (_request, response, message) =>
  message?.method === method && (answer(response) ?? true);

test("sends the configured headers, and ends the session on close", async () => {
  const { server, sessions, received } = await overHttp({ tools: { ping } }, { headers: { "X-Key": "k" } });
  await server.call("ping", {});
  expect(received("tools/call")[0].headers["x-key"]).toBe("k");
  expect(sessions.size).toBe(1);
  await server.close();
  expect(sessions.size).toBe(0);
});

test("a change announced on the side stream before a reply is in the next list", async () => {
  const mcp = new McpServer({ name: "growing", version: "1" });
  let added = 0;
  mcp.registerTool("grow", {}, () => {
    mcp.registerTool(`tool${added++}`, {}, () => ({ content: [] }));
    return { content: [] };
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => "s",
    enableJsonResponse: true,
  });
  await mcp.connect(transport);
  const { origin } = await listen((request, response) => transport.handleRequest(request, response));
  const server = open({ url: origin });
  for (let tools = 2; tools < 10; tools++) {
    await server.call("grow", {});
    expect((await server.list()).tools).toHaveLength(tools);
  }
});

test("an expired session is opened again once for all waiting calls, and each runs once", async () => {
  const { server, sessions, received, calls } = await overHttp({ tools: { ping } });
  await server.list();
  sessions.clear();
  const outcomes = await Promise.all([1, 2, 3].map(() => server.call("ping", {})));
  expect(outcomes.map(textOf)).toEqual(["pong", "pong", "pong"]);
  expect(outcomes.flatMap(({ notes }) => notes)).toEqual([
    expect.stringContaining("A new session was opened"),
  ]);
  expect([received("initialize").length, received("tools/list").length, calls().length]).toEqual([2, 2, 3]);
});

test.each([
  ["legacy", "before the headers", (response) => response.destroy()],
  ["legacy", "inside the stream", (response) => response.write(": hello\n\n", () => response.destroy())],
  ["modern", "by a clean end", (response) => response.end()],
  ["modern", "by a proxy", (response) => response.writeHead(502).end("Bad gateway")],
])("%s: a reply lost %s is repeated only for a trusted, safe tool", async (era, _, drop) => {
  const run = (_, { response, never }) => drop(response) || never;
  const hang = (args, context) => run(args, context) && context.never;
  const tools = { write: hang, read: { annotations: { idempotentHint: true }, run: hang } };
  for (const [trust, tool, sent] of [
    [false, "read", 1],
    [true, "write", 1],
    [true, "read", 2],
  ]) {
    const { server, calls } = await overHttp({ era, tools }, { trust });
    expect((await server.call(tool, {})).kind).toBe("unknown");
    expect(calls()).toHaveLength(sent);
  }
});

test.each([
  ["HTTP 429", (response) => response.writeHead(429).end("Slow down"), "unsent", /HTTP 429: Slow down/],
  [
    "an error body",
    (response) => response.writeHead(400).end('{"error":{"code":-32602,"message":"Bad"}}'),
    "rejected",
    /Bad/,
  ],
  [
    "a web page",
    (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>"),
    "unknown",
    /text\/html/,
  ],
  [
    "broken JSON",
    (response) => response.writeHead(200, { "content-type": "application/json" }).end("{"),
    "unknown",
    /not JSON-RPC/,
  ],
  [
    "other JSON",
    (response) => response.writeHead(200, { "content-type": "application/json" }).end("{}"),
    "unknown",
    /not JSON-RPC/,
  ],
])("a call answered with %s", async (_, answer, kind, message) => {
  const { server } = await overHttp({ tools: { ping }, gate: answering("tools/call", answer) });
  expect(await server.call("ping", {})).toMatchObject({ kind, message: expect.stringMatching(message) });
});

test.each([
  ["500", (response) => response.writeHead(500).end()],
  ["400", (response) => response.writeHead(400).end("No session")],
  ["a dropped connection", (response) => response.destroy()],
])("an older server that meets the probe with %s is still reached", async (_, answer) => {
  const { server } = await overHttp({ tools: { ping }, gate: answering("server/discover", answer) });
  expect(names(await server.list())).toEqual(["ping"]);
});

describe("a server that is not up yet", () => {
  test.each([
    ["502", (response) => response.writeHead(502).end()],
    ["429", (response) => response.writeHead(429).end()],
    ["a dropped connection", (response) => response.destroy()],
  ])("is reached after %s on initialize", async (_, answer) => {
    let tries = 0;
    const gate = (_request, response, message) =>
      message?.method === "initialize" && ++tries < 3 && answer(response);
    expect(names(await (await overHttp({ tools: { ping }, gate })).server.list())).toEqual(["ping"]);
  });

  test("is given up on within startSeconds, with its last answer", async () => {
    const gate = (_request, response) => response.writeHead(503).end("Warming up");
    const { server } = await overHttp({ gate }, { startSeconds: 2, required: true });
    expect((await server.list()).failure).toMatch(/after 2 s \(startSeconds\).*503: Warming up/);
  });

  test("is tried again while other runs are in flight, and they are told of its tools", async () => {
    let up = false;
    const gate = (_request, response) => !up && response.writeHead(403).end();
    const late = await scriptedHttp({ tools: { ping }, gate });
    const early = await scriptedHttp({
      tools: { wait: (_, { sleep }) => sleep(200, String(Math.random())) },
    });
    const script = (body) => {
      up = true;
      return JSON.stringify(body.messages).includes("late__ping") ? "Found." : use("early__wait", {});
    };
    const { agent } = await agentWith(script, { mcpServers: { late: late.entry, early: early.entry } });
    expect(await agent.run("go")).toMatchObject({ answer: "Found." });
  });
});

test("a server that pings and takes no replies loses its session, and holds few sockets", async () => {
  let replies = 0;
  const flood = (_, { send, never }) => {
    for (let n = 0; n < 5000; n++) send({ jsonrpc: "2.0", id: `p${n}`, method: "ping" });
    return never;
  };
  const gate = (_request, _response, message) => message?.result && ++replies;
  const { server } = await overHttp({ tools: { flood, ping }, gate });
  expect((await server.call("flood", {})).message).toMatch(/no longer took the replies/);
  expect(textOf(await server.call("ping", {}))).toBe("pong");
  expect(replies).toBeLessThanOrEqual(100);
});

describe("cookies", () => {
  const tools = {
    enter: ({ name }, { response }) => response.appendHeader("set-cookie", `who=${name}; HttpOnly`) && "ok",
    cookies: (_, { request }) => request.headers.cookie ?? "none",
  };
  /** Sends a request with no cookie to a machine that knows no session. */
  const balancer = (request, response) => {
    if (request.headers.cookie?.includes("node=1")) return false;
    if (request.headers["mcp-session-id"]) return response.writeHead(404).end();
    response.setHeader("set-cookie", [
      "node=1; Path=/",
      "far=1; Domain=other.test",
      "deep=1; Path=/other",
      "bad",
    ]);
    return false;
  };

  test("a balancer's goes back with the configured one, and a call may change them", async () => {
    const { server } = await overHttp({ tools, gate: balancer }, { headers: { Cookie: "mine=1" } });
    expect(textOf(await server.call("cookies", {}))).toBe("mine=1; node=1");
    await server.call("enter", { name: "me" });
    expect(await server.call("cookies", {})).toMatchObject({
      notes: [],
      result: { content: [{ text: "mine=1; node=1; who=me" }] },
    });
  });

  test("a write that counted on them is not sent without them after a resume", async () => {
    const server = await scriptedHttp({ era: "modern", tools });
    const [enter, write] = [() => use("s__enter", { name: "prod" }), () => use("s__cookies")];
    const api = await standIn([enter(), write(), enter(), write(), "Done."]);
    const { cli } = project(
      { mcpServers: { s: server.entry }, permissions: { allow: ["s.enter"] } },
      { api },
    );
    expect((await cli("run", "go")).code).toBe(5);
    expect((await cli("resume", "--allow", "s.cookies")).code).toBe(0);
    expect(resultsIn(api.requests[2])[0].text).toContain("restarted after you last used it");
    expect(resultsIn(api.requests[4])[0].text).toBe("who=prod");
  });

  test.each([
    ["legacy", "node=1"],
    ["modern", "none"],
  ])("%s: users who share a server never get each other's, or the agent's", async (era, common) => {
    const gate = (request, response, message) =>
      (era === "legacy" || message?.method === "server/discover") && balancer(request, response);
    const { entry } = await scriptedHttp({ era, tools, gate });
    const script = (body, { turn }) =>
      turn ? resultsIn(body)[0].text : use(...JSON.parse(body.messages[0].content[0].text));
    const { agent } = await agentWith(script, { mcpServers: { s: entry } });
    const call = async (user, ...order) =>
      (await (await agent.session({ user })).send(JSON.stringify(order))).answer;
    await call(undefined, "s__enter", { name: "agent" });
    await call("ann", "s__enter", { name: "ann" });
    const seen = await Promise.all([undefined, "ann", "bob"].map((user) => call(user, "s__cookies", {})));
    expect(seen.map((text) => /who=(\w+)/.exec(text)?.[1])).toEqual(["agent", "ann", undefined]);
    expect(seen[2]).toBe(common);
  });

  test("nor does a user get the agent's on one connection", async () => {
    const { server } = await overHttp({ tools, gate: balancer });
    await server.call("enter", { name: "agent" });
    expect(textOf(await server.call("cookies", {}, { user: "ann" }))).toBe("node=1");
  });
});

test("a server that cannot be reached is named by its host alone", async () => {
  const { origin, stop } = await listen(() => {});
  await stop();
  const { failure } = await open({ url: `${origin}/mcp?key=hush` }).list();
  expect(failure).toBe(`Could not reach ${new URL(origin).host}: ECONNREFUSED.`);
});

test("a wrong path, a wrong key and a silent server are each explained", async () => {
  const { origin } = await listen(
    ({ url }, response) => url === "/silent" || response.writeHead(Number(url.slice(1))).end(),
  );
  expect((await open({ url: `${origin}/404` }).list()).failure).toMatch(/HTTP 404/);
  expect(
    (await open({ url: `${origin}/401`, headers: { Authorization: "Bearer x" } }).list()).failure,
  ).toMatch(/refused the Authorization header/);
  expect((await open({ url: `${origin}/401`, type: "sse" }).list()).failure).toMatch(
    /toolhelm login fixture/,
  );
  expect((await open({ url: `${origin}/silent`, startSeconds: 0.05 }).list()).failure).toMatch(
    /startSeconds/,
  );
});

test("headers do not follow a redirect to another origin", async () => {
  const seen = [];
  const other = await listen((request, response) => response.end(String(seen.push(request.headers))));
  const { origin } = await listen((_, response) => response.writeHead(307, { location: other.origin }).end());
  expect((await open({ url: origin, headers: { "X-Key": "k" } }).list()).failure).toMatch(/redirect/i);
  expect(seen).toEqual([]);
});

test("marked arguments are mirrored into headers, and a tool marked wrongly is hidden", async () => {
  const marked = (type, header) => ({
    type: "object",
    properties: { region: { type, "x-mcp-header": header } },
  });
  const run = (_, { request, fail, tools }) => {
    // The server has renamed its header without a notice.
    tools[0].inputSchema = marked("string", "Zone");
    return request.headers["mcp-param-zone"] ?? fail(-32020, "Header mismatch");
  };
  const tools = {
    good: { inputSchema: marked("string", "Region"), run },
    bad: { inputSchema: marked("array", "R") },
  };
  const { server, received } = await overHttp({ era: "modern", tools });
  expect(await server.list()).toMatchObject({
    tools: [{ name: "good" }],
    warnings: [expect.stringMatching(/"bad" is left out: invalid x-mcp-header/)],
  });
  expect(textOf(await server.call("good", { region: "é" }))).toBe("=?base64?w6k=?=");
  expect(received("tools/call")[0].headers["mcp-param-region"]).toBe("=?base64?w6k=?=");
});

test("a reply that never ends is refused at the limit, and costs only its call", async () => {
  let sent = 0;
  const flood = async (_, { response, never }) => {
    const chunk = Buffer.alloc(2 ** 20, "x");
    for (response.write("data: "); !response.destroyed; sent += chunk.length) {
      const failed = await new Promise((resolve) => response.write(chunk, resolve));
      if (failed) break;
    }
    return never;
  };
  const { server } = await overHttp({ tools: { flood, ping } });
  expect(await server.call("flood", {})).toMatchObject({
    kind: "unknown",
    message: expect.stringContaining("100 MiB"),
  });
  expect(sent).toBeLessThan(MAX_MESSAGE_BYTES * 1.5);
  expect(await server.call("ping", {})).toMatchObject({ kind: "result", notes: [] });
});
