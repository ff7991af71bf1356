// The Claude Agent SDK at its leanest: tool search and no other built-in tool, our one-line system
// prompt, no settings, no saved session, and no traffic but the model's.
import { query } from "@anthropic-ai/claude-agent-sdk";
import { config, maxTurns, task } from "./job.mjs";

const options = {
  model: config.model,
  systemPrompt: config.system,
  maxTurns,
  mcpServers: config.mcpServers,
  strictMcpConfig: true,
  tools: ["ToolSearch"],
  allowedTools: Object.keys(config.mcpServers).map((name) => `mcp__${name}`),
  permissionMode: "dontAsk",
  settingSources: [],
  persistSession: false,
  env: {
    ...process.env,
    ENABLE_TOOL_SEARCH: "true",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
    CLAUDE_CODE_ATTRIBUTION_HEADER: "0",
    // A scripted model cannot summarize, and every job fits the window.
    DISABLE_AUTO_COMPACT: "1",
    DISABLE_TELEMETRY: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_AUTOUPDATER: "1",
  },
};
for await (const message of query({ prompt: task, options })) {
  if (message.type === "result") console.log(message.result);
}
