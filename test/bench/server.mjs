// A stdio MCP server that offers the tools in a JSON file. It loads no SDK, so that its own start
// and its time per call hide as little as possible of a host's.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { dump, FILLER, PAGES, rowsOf } from "./data.mjs";

const tools = JSON.parse(readFileSync(process.argv[2], "utf8"));
let calls = 0;

function answer({ name, arguments: args }) {
  if (name === "dump") return dump(args.bytes);
  const table = name.replace("export_", "");
  return table in PAGES ? JSON.stringify(rowsOf(table, args)) : `Result ${++calls}. ${FILLER}`;
}

const methods = {
  initialize: () => ({
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "bench", version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools }),
  "tools/call": (params) => ({ content: [{ type: "text", text: answer(params) }] }),
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: "Method not found" } };
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...reply })}\n`);
});
