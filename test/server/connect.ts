// Starts a server as a child process and talks to it through the official client.
import { resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { afterAll } from "vitest";

const clients = [];
afterAll(() => Promise.all(clients.map((client) => client.close())));

export const entry = (name) => resolve("dist", `${name}.js`);

export async function connect(args, { env = {}, cwd = undefined, line = "v2", negotiate = false } = {}) {
  const options = { command: process.execPath, args, env, cwd, stderr: "pipe", maxBufferSize: 2 ** 28 };
  const transport = line === "v1" ? new TransportV1(options) : new StdioClientTransport(options);
  const info = { name: "test", version: "1" };
  const client =
    line === "v1"
      ? new ClientV1(info)
      : new Client(info, { versionNegotiation: { mode: negotiate ? "auto" : "legacy" } });
  let stderr = "";
  transport.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  clients.push(client);
  await client.connect(transport).catch((error) => {
    throw new Error(`${error.message}\n${stderr}`);
  });

  const call = (name, args = {}, options = undefined) =>
    line === "v1"
      ? client.callTool({ name, arguments: args }, undefined, options)
      : client.callTool({ name, arguments: args }, options);
  /** The text of a result. Rejects with the text of a tool error. */
  const text = async (name, args = {}) => {
    const { content, isError } = await call(name, args);
    const all = content.map((block) => block.text).join("\n");
    if (isError) throw new Error(all);
    return all;
  };
  return { client, call, text, pid: transport.pid, stderr: () => stderr };
}
