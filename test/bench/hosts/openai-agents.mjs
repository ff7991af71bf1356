// OpenAI Agents, which reaches Claude through its adapter for the AI SDK. Tracing is off.
import { createAnthropic } from "@ai-sdk/anthropic";
import { Agent, MCPServerStdio, run, setTracingDisabled } from "@openai/agents";
import { aisdk } from "@openai/agents-extensions/ai-sdk";
import { cacheControl, config, eachServer, maxTokens, maxTurns, task } from "./job.mjs";

setTracingDisabled(true);
const mcpServers = await eachServer(async (name, server) => {
  const client = new MCPServerStdio({
    name,
    ...server,
    cacheToolsList: true,
    clientSessionTimeoutSeconds: 60,
  });
  await client.connect();
  return client;
});
const agent = new Agent({
  name: "bench",
  instructions: config.system,
  model: aisdk(createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` })(config.model)),
  modelSettings: { maxTokens, providerData: { providerOptions: { anthropic: { cacheControl } } } },
  mcpServers,
  mcpConfig: { includeServerInToolNames: true },
});
console.log((await run(agent, task, { maxTurns })).finalOutput);
await Promise.all(mcpServers.map((client) => client.close()));
