import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, test } from "vitest";
import { MAX_MESSAGE_BYTES } from "../../src/mcp/link.ts";
import { listen } from "../support/servers/index.ts";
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
