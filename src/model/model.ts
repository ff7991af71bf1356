// What the steps need of a model. The Anthropic client, the demo's script and a replay all provide it.
import type { ContentBlockParam, ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import type { Config } from "../config/types.ts";
import type { Message } from "../core/blocks.ts";
import type { Usage } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";

export interface ModelRequest {
  runId: string;
  purpose: "reply" | "summary";
  model: string;
  /** For an endpoint that lacks caching, deferral, documents and is_error. */
  plain: boolean;
  system: string;
  situation: string;
  tools: ToolUnion[];
  messages: Message[];
  maxTokens: number;
  effort?: Config["effort"];
  outputSchema?: JsonObject;
  container?: string;
}

export interface Reply {
  content: ContentBlockParam[];
  stop: string | null;
  details?: string;
  container?: string;
}

export interface Failure {
  kind:
    | "transient" // worth another try as it is
    | "rate_limit"
    | "too_long"
    | "rejected" // the API found fault with the request
    | "credentials"
    | "fatal"
    | "aborted";
  message: string;
  retryAfterMs?: number;
}

/** Even a failed attempt may have been billed. */
export type Attempt = { usage: Usage } & ({ reply: Reply } | { failure: Failure });

export interface Listeners {
  signal: AbortSignal;
  /** The API has taken the request and counted its prompt. */
  onStart?: () => void;
  onText?: (text: string) => void;
}

export interface Model {
  /** Gets ready to send, which `send` otherwise does itself. Never rejects. */
  load?(): Promise<unknown>;
  /** One attempt. Never rejects. */
  send(request: ModelRequest, listeners: Listeners): Promise<Attempt>;
  /** The exact size of the prompt, where the endpoint can tell. */
  countTokens?(request: ModelRequest, signal: AbortSignal): Promise<number | undefined>;
}
