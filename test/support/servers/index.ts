// Fixture MCP servers, on stdio and on HTTP, from one kind of script:
//
//   const fixture = scripted({ tools: { add: ({ a, b }) => String(a + b) } });
//   const config = { mcpServers: { calc: fixture.entry } };
//
// tools         name to `(args, context) => text or raw result`, or to `{ run, ...definition }`
// methods       method to `(params, context) => raw result`; adds or replaces any request handler
// era           "modern" speaks only 2026-07-28; the default speaks only the older protocol
// capabilities, instructions
// start         runs before a stdio server reads its input
//
// The context has id, params, state, tools (the live list), progress(n), notify(method, params),
// ask(method, params), fail(code, message, data), send(message), sleep(ms), never, record(entry), require,
// and on HTTP request and response. A stdio script is copied as source text: its functions must be arrows
// that use nothing from the test's scope.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { serverSchema } from "../../../src/config/schema.ts";
import { folder } from "../folder.ts";
import { createHandler } from "./scripted.mjs";

function source(value) {
  if (typeof value === "function") return String(value);
  if (Array.isArray(value)) return `[${value.map(source)}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "undefined";
  return `{${Object.entries(value).map(([key, item]) => `[${JSON.stringify(key)}]:${source(item)}`)}}`;
}

function views(log) {
  const received = (method) => log().filter((entry) => entry.method === method);
  return { log, received, calls: () => received("tools/call").map(({ params }) => params) };
}

/** A stdio server. `entry` goes under mcpServers; `log()` is all that it received, across restarts. */
export function scripted(script = {}) {
  const dir = folder({ "log.jsonl": "" });
  const [file, logFile] = [join(dir, "server.mjs"), join(dir, "log.jsonl")];
  const runtime = JSON.stringify(new URL("./scripted.mjs", import.meta.url).href);
  writeFileSync(
    file,
    `import { serveStdio } from ${runtime};\nserveStdio(${source(script)}, ${JSON.stringify(logFile)});\n`,
  );
  const log = () =>
    readFileSync(logFile, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const pids = () => log().flatMap(({ started }) => started ?? []);
  return { entry: { command: process.execPath, args: [file] }, dir, file, pids, ...views(log) };
}

/** Serves `handler` on loopback until the test ends. */
export async function listen(handler) {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  onTestFinished(stop);
  return { origin: `http://127.0.0.1:${server.address().port}`, stop };
}

/** The same over Streamable HTTP, in this process. `script.gate(request, response, message)` may answer first and return true. */
export async function scriptedHttp(script = {}) {
  const entries = [];
  const sessions = new Set();
  const record = (entry) => entries.push(entry);
  const handle = createHandler(script, record);
  const { origin, stop } = await listen(async (request, response) => {
    const message = request.headers["content-type"] === "application/json" ? await json(request) : undefined;
    if (await script.gate?.(request, response, message)) return;
    const session = request.headers["mcp-session-id"];
    if (session && !sessions.has(session)) return response.writeHead(404).end();
    if (request.method === "DELETE") return response.writeHead(sessions.delete(session) ? 204 : 404).end();
    if (!message) return response.writeHead(405).end();
    if (!message.method || message.id === undefined) response.writeHead(202).end();
    else {
      if (message.method === "initialize") {
        const id = crypto.randomUUID();
        sessions.add(id);
        response.setHeader("mcp-session-id", id);
      }
      response.setHeader("content-type", "text/event-stream");
    }
    const send = (reply) => response[reply.method ? "write" : "end"](`data: ${JSON.stringify(reply)}\n\n`);
    await handle({ ...message, headers: request.headers }, send, { request, response, record });
  });
  return { entry: { url: `${origin}/mcp` }, origin, sessions, stop, ...views(() => entries) };
}

/** What the config loader makes of an entry under mcpServers, for tests that open a server directly. */
export function serverConfig(entry, name = "fixture") {
  const { command, args, env, cwd, url, type, headers, ...settings } = serverSchema.parse(entry);
  const launch = url
    ? { transport: type ?? "http", url, headers }
    : { transport: "stdio", command, args, env, cwd: cwd ?? process.cwd() };
  return { ...settings, name, launch };
}

/** The entry for an unmodified reference server: everything, filesystem or memory. */
export function reference(name, ...args) {
  const main = new URL(
    `../../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`,
    import.meta.url,
  );
  return { command: process.execPath, args: [fileURLToPath(main), ...args] };
}

/** The entry for a server on the official SDK that speaks only 2026-07-28. It has `add` and `unlock`. */
export const modernOnly = {
  command: process.execPath,
  args: [fileURLToPath(new URL("./modern-only.mjs", import.meta.url))],
};
