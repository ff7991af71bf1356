// LangChain's agent with its MCP adapter and its caching middleware.
import { ChatAnthropic } from "@langchain/anthropic";
import { MCPAdapter } from "@langchain/mcp-adapters";
import { anthropicPromptCachingMiddleware, createAgent } from "langchain";
import { config, maxTokens, maxTurns, task } from "./job.mjs";

const adapter = new MCPAdapter({ servers: config.mcpServers, prefixToolNameWithServerName: true });
const agent = createAgent({
  model: new ChatAnthropic({
    model: config.model,
    maxTokens,
    anthropicApiUrl: process.env.ANTHROPIC_BASE_URL,
  }),
  systemPrompt: config.system,
  tools: await adapter.listTools(),
  middleware: [anthropicPromptCachingMiddleware({ minMessagesToCache: 1 })],
});
const { messages } = await agent.invoke(
  { messages: [{ role: "user", content: task }] },
  { recursionLimit: 2 * maxTurns },
);
console.log(messages.at(-1).text);
await adapter.close();
