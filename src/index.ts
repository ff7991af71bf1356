// The public names.

export type { ConfigInput as AgentConfig } from "./config/schema.ts";
export { type ErrorCode, ToolhelmError } from "./core/errors.ts";
export type { AgentEvent, Approval, ApprovalRequest, RunResult } from "./core/events.ts";
export type { CallStatus, PendingCall, Usage } from "./core/facts.ts";
export type { Answer, Question } from "./mcp/types.ts";
export type { AnthropicClient } from "./model/client.ts";
export { type Agent, type AgentOptions, createAgent, type RunOptions } from "./runtime/agent.ts";
