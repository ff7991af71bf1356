// The public names.
export type { ConfigInput as AgentConfig } from "./config/schema.ts";
export { type ErrorCode, ToolhelmError } from "./core/errors.ts";
export type {
  AgentEvent,
  Approval,
  ApprovalRequest,
  RunResult,
  ToolCall,
  ToolResult,
} from "./core/events.ts";
export { ExactNumber } from "./core/exact-number.ts";
export type { CallStatus, Cause, Fact, PendingCall, Usage } from "./core/facts.ts";
export { stringifyExact } from "./core/json.ts";
export { parseExact } from "./core/json-text.ts";
export type { RemoteLogin } from "./mcp/oauth/login.ts";
export type { Answer, Question } from "./mcp/types.ts";
export type { AnthropicClient } from "./model/client.ts";
export { type Agent, createAgent } from "./runtime/agent.ts";
export type { AgentOptions, RunOptions, SessionOptions, UserMessage } from "./runtime/options.ts";
export type { Session } from "./runtime/session.ts";
export type { HistoryEntry } from "./runtime/transcript.ts";
export type { Records } from "./store/records.ts";
export type { Journal, Store } from "./store/store.ts";
export { fileStore, memoryStore, postgresStore } from "./store/stores.ts";
