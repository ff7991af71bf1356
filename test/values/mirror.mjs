// An MCP server that never parses a value: `give {n}` answers with the bytes of result n, and any call is logged raw.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const tool = (name) => ({ name, inputSchema: { type: "object" } });

/** The bytes of the reply to one message, if it has one. */
export function reply(dir, line) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const framed = (key, json) =>
    Buffer.concat(
      [`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"${key}":`, json, "}"].map((it) => Buffer.from(it)),
    );
  if (method === "initialize") {
    const { protocolVersion } = params;
    return framed("result", JSON.stringify({ protocolVersion, capabilities: { tools: {} } }));
  }
  if (method === "tools/list") {
    const more = readFileSync(join(dir, "tools"), "utf8");
    return framed(
      "result",
      `{"tools":[${[tool("give"), tool("take")].map((it) => JSON.stringify(it))}${more}]}`,
    );
  }
  if (method !== "tools/call") return framed("error", '{"code":-32601,"message":"Method not found"}');
  if (params.name === "give") return framed("result", readFileSync(join(dir, String(params.arguments.n))));
  appendFileSync(join(dir, "taken"), `${line}\n`);
  return framed("result", '{"content":[{"type":"text","text":"Taken."}]}');
}

if (process.argv[2] === "--stdio") {
  createInterface({ input: process.stdin }).on("line", (line) => {
    const bytes = reply(process.argv[3], line);
    if (bytes) process.stdout.write(Buffer.concat([bytes, Buffer.from("\n")]));
  });
}
