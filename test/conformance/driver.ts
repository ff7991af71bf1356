// The client that the conformance suite runs: toolhelm's own connection and login code, used as a person
// would use it. When a server says to log in, it logs in and tries again.
import { serverSchema } from "../../src/config/schema.ts";
import { login } from "../../src/mcp/oauth/login.ts";
import { openServer } from "../../src/mcp/server.ts";

const MAX_LOGINS = 3;
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  grant: scenario.includes("client-credentials") ? "client_credentials" : undefined,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
const config = {
  ...serverSchema.parse({ oauth, roots: [process.env.HOME], timeoutSeconds: 10 }),
  name: "suite",
  launch: { transport: "http", url: process.argv.at(-1), headers: {} },
};
const elicit = async () => ({ action: "accept", content: {} });

/** What went wrong, if anything. */
async function use(server) {
  const { failure, tools, prompts } = await server.list();
  if (failure) return failure;
  const own = tools.filter(({ name }) => !/^(list_resources|read_resource)$/.test(name));
  const calls =
    context.toolCalls ??
    own.map(({ name }) => ({ name, arguments: name === "add_numbers" ? { a: 2, b: 3 } : {} }));
  for (const call of calls) {
    const outcome = await server.call(call.name, call.arguments, { elicit });
    if (outcome.kind === "unsent") return outcome.message;
  }
  if (scenario !== "http-standard-headers") return undefined;
  const listed = await server.call("list_resources", {});
  for (const { uri } of JSON.parse(listed.result.content[0].text).resources)
    await server.call("read_resource", { uri });
  for (const { name } of prompts) await server.getPrompt(name, {});
}

for (let logins = 0; ; logins++) {
  const server = openServer(config);
  const problem = await use(server).finally(() => server.close());
  if (!problem) break;
  if (!problem.includes("toolhelm login") || logins === MAX_LOGINS) throw new Error(problem);
  // The suite's login page redirects at once, so following it is all that a browser would do.
  await login(config, { openUrl: async (url) => void (await fetch(url)) });
}
