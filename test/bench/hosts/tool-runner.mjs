// The Anthropic SDK's tool runner with its MCP helpers, on server-side threads as is its default.
import Anthropic from "@anthropic-ai/sdk";
import { mcpTools } from "@anthropic-ai/sdk/helpers/beta/mcp";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { cacheControl, config, eachServer, maxTokens, maxTurns, task } from "./job.mjs";

const servers = await eachServer(async (name, server) => {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioClientTransport(server));
  const tools = mcpTools((await client.listTools()).tools, client);
  return { client, tools: tools.map((tool) => ({ ...tool, name: `${name}__${tool.name}` })) };
});
const message = await new Anthropic().beta.messages.toolRunner({
  model: config.model,
  system: config.system,
  max_tokens: maxTokens,
  max_iterations: maxTurns,
  cache_control: cacheControl,
  tools: servers.flatMap(({ tools }) => tools),
  messages: [{ role: "user", content: task }],
});
console.log(message.content.at(-1).text);
await Promise.all(servers.map(({ client }) => client.close()));
