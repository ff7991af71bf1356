// The Vercel AI SDK with its own MCP client.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createMCPClient } from "@ai-sdk/mcp";
import { Experimental_StdioMCPTransport as StdioTransport } from "@ai-sdk/mcp/mcp-stdio";
import { generateText, stepCountIs } from "ai";
import { cacheControl, config, eachServer, maxTokens, maxTurns, task } from "./job.mjs";

const servers = await eachServer(async (name, server) => {
  const client = await createMCPClient({ transport: new StdioTransport(server) });
  const tools = Object.entries(await client.tools()).filter(
    ([tool]) => server.includeTools?.includes(tool) ?? true,
  );
  return { client, tools: tools.map(([tool, definition]) => [`${name}__${tool}`, definition]) };
});
const { text } = await generateText({
  model: createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` })(config.model),
  instructions: config.system,
  prompt: task,
  maxOutputTokens: maxTokens,
  stopWhen: stepCountIs(maxTurns),
  providerOptions: { anthropic: { cacheControl } },
  tools: Object.fromEntries(servers.flatMap(({ tools }) => tools)),
});
console.log(text);
await Promise.all(servers.map(({ client }) => client.close()));
