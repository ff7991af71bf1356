// What the steps need of a model. The Anthropic client, the demo's script and a replay all provide it.
import type { ContentBlockParam, ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import type { Message } from "../core/blocks.ts";
import type { Cause, Discovered, Effort, Usage } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import type { BatchApi } from "./batch-api.ts";
import type { Endpoint, Target } from "./endpoint.ts";
import type { RateLimits } from "./rate-limits.ts";
import type { Unmeasured } from "./web.ts";

export interface Prompt {
  system: string;
  situation: string;
  tools: ToolUnion[];
  messages: Message[];
  outputSchema?: JsonObject;
}

export interface PromptSize {
  /** An earlier request of the conversation was counted, and this one is no smaller. */
  atLeast: number;
  /** For deciding when to compact. */
  likely: number;
  /** For the limits: no text has more tokens than bytes. */
  atMost: number;
}

export interface ModelRequest extends Prompt {
  runId: string;
  purpose: "reply" | "summary" | "confirm" | "renewal";
  /** As the user names it. */
  model: string;
  endpoint: Endpoint;
  size: PromptSize;
  maxTokens: number;
  effort?: Effort;
  /** What the reply's thinking blocks should hold. */
  thinking?: "summary" | "notes";
  container?: string;
  /** Every tool that the model has or may load, for a recording. */
  offered?: () => ToolUnion[];
}

export interface Reply {
  content: ContentBlockParam[];
  stop: string | null;
  details?: string;
  container?: string;
  /** The calls, by their place in `content`, whose arguments could not be kept as written. */
  flaws?: { at: number; flaw: string }[];
}

export interface Failure {
  kind:
    | "transient" // worth another try as it is
    | "overloaded" // worth many
    | "rate_limit"
    | "too_long"
    | "rejected" // the API found fault with the request
    | "credentials"
    | "fatal"
    | "aborted";
  message: string;
  status?: number;
  /** Where the kind does not say enough. */
  cause?: Cause;
  retryAfterMs?: number;
  /** The request may have reached the API, and been billed, though no answer came. */
  unanswered?: boolean;
  /** It was lost on the way, where a gateway may have let the API write the whole reply. */
  mayFinish?: boolean;
  unmeasured?: Unmeasured;
  /** The API's own code for a rejection, and the blocks at fault, as in `messages.2.content.0`. */
  code?: string;
  paths?: string[];
}

/** What bears on the price besides the token counts. */
export interface Billing {
  /** How many of the cache writes last an hour. */
  hourWrites?: number;
  /** For fast mode, and for staying in one region. */
  factor?: number;
  /** Work that the counts leave out, such as an advisor model's. */
  extra?: { model?: string; usage: Usage }[];
}

/** Even a failed attempt may have been billed. */
export type Attempt = { usage: Usage; billing?: Billing } & ({ reply: Reply } | { failure: Failure });

export interface Listeners {
  signal: AbortSignal;
  /** The API has answered, well or not, and its headers say this. */
  onLimits?: (limits: RateLimits) => void;
  /** The API has taken the request and counted its prompt. */
  onStart?: () => void;
  /** Any part of the reply has come. */
  onData?: () => void;
  onText?: (text: string) => void;
  /** A thinking block is complete. */
  onThinking?: (text: string) => void;
  /** A web tool has given a result, which the model is about to read. */
  onWebResult?: (spent: Pick<Attempt, "usage" | "billing">) => void;
}

/** No method rejects. */
export interface Model {
  /** Gets ready to send, and asks the endpoint what it is. */
  discover?(target: Target, signal: AbortSignal): Promise<{ found: Discovered } | { failure: Failure }>;
  /** One attempt. */
  send(request: ModelRequest, listeners: Listeners): Promise<Attempt>;
  /** The exact size of the prompt. Many endpoints cannot tell. */
  countTokens?(request: ModelRequest, signal: AbortSignal): Promise<number | Failure>;
  /** The Message Batches API, which only toolhelm's own client for the Claude API has. */
  batches?(): Promise<BatchApi | undefined>;
}
