import { expect, onTestFinished, test } from "vitest";
import { resultsOf, standIn, textOf, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { blocks, installed, shell } from "./examples.ts";
import { overHttp, until } from "./support.ts";

const [overStdio, byUrl] = blocks("serve", "json");
const [serveAgent, serveModule] = blocks("serve", "sh");

const model = (body) => {
  if (textOf(body.messages[0]) === "Look it up.") return "Found it.";
  const [result] = resultsOf(body);
  return result ? JSON.parse(textOf(result)).answer : use("research__run", { task: "Look it up." });
};

/** Runs the script on a free port, and gives what it printed once it listens. */
async function serving(where, script) {
  const { seen, stop } = shell(where, script.replace("8808", "0"));
  onTestFinished(stop);
  return { url: await until(() => /Serving MCP at (\S+)\n/.exec(seen.output)[1]), seen };
}

test("one agent calls another over stdio", async () => {
  const api = await standIn(model);
  const config = JSON.parse(overStdio);
  config.mcpServers.research.env.ANTHROPIC_BASE_URL = api.url;
  const where = project(config, { api, env: installed(), files: { "research/agent.config.json": {} } });
  expect((await where.cli("run", "Ask.")).stdout).toBe("Found it.\n");
  expect(api.requests[0].tools).toContainEqual(expect.objectContaining({ description: "Looks things up." }));
});

test("and over HTTP", async () => {
  const api = await standIn(model);
  const served = project({}, { api, env: installed() });
  const { url } = await serving(served, serveAgent.replace("\n", "\necho $TOOLHELM_SERVE_TOKEN >token\n"));
  const env = { TOOLHELM_SERVE_TOKEN: served.read("token").trim() };
  const caller = project(byUrl.replace("http://127.0.0.1:8808/mcp", url), { api, env });
  expect((await caller.cli("run", "Ask.")).stdout).toBe("Found it.\n");
});

test("a new file of tools is served", async () => {
  const { url, seen } = await serving(project({}, { env: installed() }), serveModule);
  const { client } = await overHttp(url, "v1", await until(() => /Bearer (\S+)\n/.exec(seen.output)[1]));
  expect((await client.listTools()).tools).toHaveLength(1);
});
