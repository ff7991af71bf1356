// Starts `toolhelm serve`, and talks to it through either line of the official client.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished, vi } from "vitest";
import { connect } from "../server/connect.ts";
import { resultsOf, textOf, use } from "../support/api/vitest.ts";
import { BIN } from "../support/cli.ts";

export const TOKEN = "a-token-for-the-tests-0123456789";

export const until = (check) => vi.waitFor(check, { timeout: 20_000, interval: 20 });

/** A model that calls the tool which the task names, then answers with its result. Other tasks are echoed. */
export function obedient(body) {
  const last = body.messages.findLast((message) => !textOf(message).startsWith("[toolhelm] Restarted"));
  const task = textOf(last).split("\n").at(-1);
  if (/^\w+__\w+$/.test(task)) return use(task);
  return task ? `Heard: ${task}` : textOf(resultsOf(body)[0]);
}

export const overStdio = (where, args = [], options = {}) =>
  connect([BIN, "serve", ...args], { env: where.env, cwd: where.dir, ...options });

export async function listening(where, args = [], env = { TOOLHELM_SERVE_TOKEN: TOKEN }) {
  const started = where.start(["serve", "--port", "0", ...args], { env });
  onTestFinished(async () => {
    started.child.kill();
    await started.done;
  });
  const url = await until(() => /Serving MCP at (\S+)\n/.exec(started.seen.stderr)[1]);
  return { ...started, url };
}

export async function overHttp(url, line = "v2", token = TOKEN) {
  const options = { requestInit: { headers: { Authorization: `Bearer ${token}` } } };
  const info = { name: "test", version: "1" };
  const client =
    line === "v1" ? new ClientV1(info) : new Client(info, { versionNegotiation: { mode: "auto" } });
  await client.connect(new (line === "v1" ? HttpV1 : StreamableHTTPClientTransport)(new URL(url), options));
  onTestFinished(() => client.close());
  const call = (name, args = {}, more = undefined) =>
    client.callTool({ name, arguments: args }, ...(line === "v1" ? [undefined, more] : [more]));
  return { client, call };
}

/** The text of a tool error, or undefined for any other result. */
export const errorOf = (result) => (result.isError ? result.content[0].text : undefined);

export function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
