import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";
import { errorOf, isAlive, listening, obedient, overHttp, overStdio, TOKEN, until } from "./support.ts";

const TOOLS = `import { defineTool, z } from "toolhelm/server";
export const triple = defineTool({
  description: "Triples.",
  input: z.object({ n: z.number() }),
  run({ n }) {
    console.log("noise");
    return n * Number(process.argv[2] ?? 3);
  },
});
export const wait = defineTool({
  description: "Waits.",
  input: z.object({ tag: z.string() }),
  run({ tag }, { signal }) {
    console.error("began " + tag);
    return new Promise((done) => signal.addEventListener("abort", () => done(console.error("aborted " + tag))));
  },
});`;
const MODULE = ["--module", "tools.ts"];
const withTools = (files = {}) => project(undefined, { files: { "tools.ts": TOOLS, ...files } });

/** Through node:http, since fetch does not let Host be set. */
function post(url, message, headers = {}, options = {}) {
  const usual = {
    authorization: `Bearer ${TOKEN}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const body = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
  return new Promise((resolve, reject) =>
    request(url, { method: "POST", agent: false, headers: { ...usual, ...headers }, ...options }, resolve)
      .on("error", reject)
      .end(options.method ? undefined : body),
  );
}
const PING = { id: 1, method: "ping" };

test("a module is served over stdio with its arguments, and needs no config", async () => {
  const { text, stderr } = await overStdio(withTools(), [...MODULE, "10"]);
  expect(await text("triple", { n: 2 })).toBe("20");
  await until(() => expect(stderr()).toBe("noise\n"));
});

test("with no token given, one is made and shown once, and the address is loopback", async () => {
  const { url, seen } = await listening(withTools(), MODULE, {});
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/);
  const token = await until(() => /Bearer (\S{43})\n/.exec(seen.stderr)[1]);
  const { call } = await overHttp(url, "v2", token);
  expect((await call("triple", { n: 2 })).structuredContent).toEqual({ result: 6 });
  expect((await post(url, PING)).statusCode).toBe(401);
  expect((seen.stdout + seen.stderr).split(token)).toHaveLength(2);
});

test("--json gives the address on stdout", async () => {
  const { url, seen } = await listening(withTools(), [...MODULE, "--json"], {});
  expect(await until(() => JSON.parse(seen.stdout))).toEqual({ url, token: expect.any(String) });
});

test("the token, Host, Origin, path, method and body of a request are checked", async () => {
  const where = withTools({ token: `\ufeff${TOKEN}\r\n` });
  const allowed = ["--allow-host", "Agent.test", "--allow-origin", "https://app.test/"];
  const { url, seen } = await listening(where, [...MODULE, "--token-file", "token", ...allowed], {});
  const status = async (...args: [unknown, object?, object?]) =>
    (await post(url, ...args)).resume().statusCode;
  for (const [headers, expected] of [
    [{}, 200],
    [{ authorization: `bearer ${TOKEN}` }, 200],
    [{ authorization: "" }, 401],
    [{ authorization: `Bearer ${TOKEN.slice(0, -1)}` }, 401],
    [{ authorization: TOKEN }, 401],
    [{ host: "localhost:1" }, 200],
    [{ host: "agent.test" }, 200],
    [{ host: "other.test", origin: "http://other.test" }, 403],
    [{ origin: "https://app.test" }, 200],
    [{ origin: "https://app.test:8443" }, 403],
    [{ origin: "null" }, 403],
  ] as const)
    expect(await status(PING, headers), JSON.stringify(headers)).toBe(expected);
  expect(await status("{not json")).toBe(400);
  expect(await status("", { "content-length": 5_000_000 })).toBe(413);
  expect(await status("", {}, { method: "GET" })).toBe(405);
  expect(await status(PING, {}, { path: "/" })).toBe(404);
  const preflight = await post(
    url,
    "",
    { origin: "https://app.test", authorization: "" },
    { method: "OPTIONS" },
  );
  expect(preflight.headers["access-control-allow-origin"]).toBe("https://app.test");
  expect(seen.stderr).toBe(`Serving MCP at ${url}\n`);
});

test("a cancellation reaches only its own session's call, and hanging up cancels too", async () => {
  const { url, seen } = await listening(withTools(), MODULE);
  const session = (tag) => ({ "mcp-session-id": tag });
  const wait = (tag) =>
    post(url, { id: 1, method: "tools/call", params: { name: "wait", arguments: { tag } } }, session(tag));
  const [a, b] = [await wait("a"), await wait("b")];
  await until(() => expect(seen.stderr).toContain("began b"));
  await post(url, { method: "notifications/cancelled", params: { requestId: 1 } }, session("a"));
  expect(await text(a)).toBe("");
  await until(() => expect(seen.stderr).toContain("aborted a"));
  expect(seen.stderr).not.toContain("aborted b");
  b.destroy();
  await until(() => expect(seen.stderr).toContain("aborted b"));
});

test("on SIGTERM, a caller is told that its run was interrupted, and the servers end", async () => {
  const server = scripted({ tools: { hang: (_, { never }) => never } });
  const config = { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } };
  const { url, child, done } = await listening(project(config, { api: await standIn(obedient) }));
  const result = (await overHttp(url)).call("run", { task: "s__hang" });
  await until(() => expect(server.calls()).toHaveLength(1));
  child.kill("SIGTERM");
  expect(errorOf(await result)).toMatch(/\(interrupted\).*Conversation: /s);
  expect((await done).code).toBe(143);
  expect(server.pids().filter(isAlive)).toEqual([]);
});

test("mistakes are refused at the start, with the fix", async () => {
  const where = project({}, { files: { "tools.ts": TOOLS, token: "short" } });
  const { port } = new URL((await listening(where)).url);
  const cases = [
    [["--port", port], /Choose another with --port/],
    [["--token-file", "token"], /16 or more/],
    [["--allow-origin", "*"], /takes one origin/],
    [["--host", ""], /--host is empty/],
    [["--http", "9000"], /a port with --port/],
    [["--allow", "s.a("], /s\.a\(/],
    [[...MODULE, "--deny", "*"], /--deny is for an agent/],
  ] as const;
  for (const [args, message] of cases)
    expect(await where.cli("serve", ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
});
