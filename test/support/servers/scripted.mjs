// A scriptable MCP server with no SDK under it, so that it can break any rule. See index.ts for the script.
import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const MODERN = "2026-07-28";

/** Returns a function that takes one message and a way to send messages back. */
export function createHandler(script, record) {
  const tools = Object.entries(script.tools ?? {}).map(([name, tool]) =>
    typeof tool === "function" ? { name, run: tool } : { name, ...tool },
  );
  const state = {};
  const waiting = new Map();
  const modern = script.era === "modern";
  const about = {
    capabilities: script.capabilities ?? { tools: {} },
    instructions: script.instructions,
  };
  const fail = (code, message, data) => {
    throw Object.assign(new Error(message), { code, data });
  };
  const methods = {
    "server/discover": () =>
      modern
        ? { ...about, supportedVersions: [MODERN], ttlMs: 0, cacheScope: "private" }
        : fail(-32601, "Method not found"),
    initialize: ({ protocolVersion }) =>
      modern
        ? fail(-32022, "Unsupported protocol version", { supported: [MODERN], requested: protocolVersion })
        : { ...about, protocolVersion, serverInfo: { name: "scripted", version: "1" } },
    "tools/list": () => ({
      tools: tools.map(({ run, ...tool }) => ({ inputSchema: { type: "object" }, ...tool })),
    }),
    "tools/call": async (params, context) => {
      const tool =
        tools.find(({ name }) => name === params.name) ?? fail(-32602, `Unknown tool ${params.name}`);
      const result = await tool.run(params.arguments, context);
      return typeof result === "string" ? { content: [{ type: "text", text: result }] } : result;
    },
    ...script.methods,
  };

  return async (message, send, extra) => {
    record(message);
    const { id, method, params = {} } = message;
    if (!method) return waiting.get(id)?.(message.result ?? message);
    if (id === undefined) return;
    const notify = (method, params) => send({ jsonrpc: "2.0", method, params });
    const context = {
      ...extra,
      id,
      params,
      state,
      tools,
      send,
      notify,
      fail,
      sleep,
      require: createRequire(import.meta.url),
      never: new Promise(() => {}),
      progress: (progress, more) =>
        notify("notifications/progress", { progressToken: params._meta?.progressToken, progress, ...more }),
      ask: (method, params) =>
        new Promise((resolve) => {
          const id = `ask-${waiting.size}`;
          waiting.set(id, resolve);
          send({ jsonrpc: "2.0", id, method, params });
        }),
    };
    try {
      const result = await (methods[method] ?? (() => fail(-32601, "Method not found")))(params, context);
      send({ result: modern ? { resultType: "complete", ...result } : result, jsonrpc: "2.0", id });
    } catch ({ code = -32603, message, data }) {
      send({ jsonrpc: "2.0", id, error: { code, message, data } });
    }
  };
}

export async function serveStdio(script, log) {
  const record = (entry) => appendFileSync(log, `${JSON.stringify(entry)}\n`);
  record({ started: process.pid });
  await script.start?.({ sleep, record, require: createRequire(import.meta.url) });
  const handle = createHandler(script, record);
  const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
  createInterface({ input: process.stdin }).on("line", (line) => handle(JSON.parse(line), send, { record }));
}
