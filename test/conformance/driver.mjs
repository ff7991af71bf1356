// The client that the conformance suite runs: the built library and command, used as a person would use them.
// A scripted model calls every tool. When a server says to log in, the driver logs in and tries again.
import { spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createAgent, memoryStore } from "../../dist/index.js";

const MAX_LOGINS = 3;
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  grant: scenario.includes("client-credentials") ? "client_credentials" : undefined,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
const suite = { url: process.argv.at(-1), oauth, roots: [tmpdir()], alwaysLoad: true };
const config = { mcpServers: { suite }, permissions: { allow: ["suite.*"] }, retry: { attempts: 1 } };
const withResources = scenario === "http-standard-headers";

/** Each tool once, and then each resource that was listed. */
function callsFor({ tools, messages }) {
  const round = messages.filter(({ role }) => role === "assistant").length;
  if (round === 1 && withResources) {
    const { resources } = JSON.parse(messages.at(-1).content.at(-1).content[0].text);
    return resources.map(({ uri }) => ({ name: "read_resource", arguments: { uri } }));
  }
  if (round > 0) return [];
  const own = tools.flatMap(({ name, input_schema }) => {
    const tool = /^suite__(?!list_resources|read_resource)(.*)/.exec(name)?.[1];
    const sample = (key) => [key, input_schema.properties[key]?.type === "string" ? "text" : 2];
    return tool
      ? { name: tool, arguments: Object.fromEntries((input_schema.required ?? []).map(sample)) }
      : [];
  });
  const calls = context.toolCalls ?? own;
  return withResources ? [...calls, { name: "list_resources", arguments: {} }] : calls;
}

let ids = 0;
async function create(params) {
  const calls = callsFor(params).map(({ name, arguments: input }) => ({
    type: "tool_use",
    id: `call_${ids++}`,
    name: `suite__${name}`,
    input,
  }));
  const content = calls.length > 0 ? calls : [{ type: "text", text: "Done." }];
  return [
    { type: "message_start", message: { content, stop_reason: calls.length > 0 ? "tool_use" : "end_turn" } },
  ];
}

const store = memoryStore();
for (let logins = 0; ; logins++) {
  const problems = [];
  const agent = createAgent(config, {
    store,
    client: { messages: { create } },
    elicit: () => ({ action: "accept", content: {} }),
    onEvent(event) {
      if (event.type === "notice" && event.text.includes("is unavailable")) problems.push(event.text);
      if (event.type === "result" && event.status === "not_started") problems.push(event.text);
    },
  });
  const session = await agent.session();
  try {
    await session.send("Go.");
    if (problems.length === 0) break;
    if (!problems[0].includes("toolhelm login") || logins === MAX_LOGINS) throw new Error(problems[0]);
    // The suite's login page redirects at once, so following it is all that a browser would do.
    const authorize = async (url) => (await fetch(url, { redirect: "manual" })).headers.get("location");
    await session.login("suite", { redirectUrl: "http://127.0.0.1:3000/callback", authorize });
  } finally {
    await agent.close();
  }
}

// Only the command takes a server's prompts. It has fetched one by the time that it finds no model.
if (withResources) {
  const cwd = mkdtempSync(join(tmpdir(), "prompts-"));
  writeFileSync(join(cwd, "agent.config.json"), JSON.stringify(config));
  const bin = join(import.meta.dirname, "../../dist/bin.cjs");
  const cli = (...args) =>
    spawnSync(process.execPath, [bin, ...args], { cwd, encoding: "utf8", stdio: ["ignore"] });
  for (const { name } of JSON.parse(cli("tools", "--json").stdout).prompts) cli("run", "--prompt", name);
}
