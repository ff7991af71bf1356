// What the rest of the host sees of an MCP server. Nothing here depends on the protocol's era or transport.
import type { ServerConfig } from "../config/types.ts";
import type { JsonObject } from "../core/json.ts";
import type { Records } from "../store/records.ts";

export interface PromptInfo {
  name: string;
  description?: string;
  arguments: { name: string; description?: string; required?: boolean }[];
}

/** Plain JSON, so that it can be remembered between runs. */
export interface Listing {
  /** As the server sent them, unchecked, so that one bad tool costs only itself. */
  tools: unknown[];
  prompts: PromptInfo[];
  instructions?: string;
  /** What was left out and why, for the user. */
  warnings?: string[];
  /** The protocol version agreed on. */
  protocol?: string;
  /** Set if the server is not available: the cause, the exit status and its last stderr lines. */
  failure?: string;
}

export type Question = { server: string; message: string } & (
  | { mode: "form"; schema: JsonObject }
  | { mode: "url"; url: string }
);

export interface Answer {
  action: "accept" | "decline" | "cancel";
  content?: Record<string, string | number | boolean | string[]>;
}

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

export interface CallOptions {
  /** Asked just before sending, since a restart may have changed the tool. False leaves the call unsent. */
  stillApproved?: () => Promise<boolean>;
  /** Asked just before sending, with the session that the call would go to. False leaves it unsent. */
  accepts?: (session: string) => boolean;
  /** Cancels the call. */
  signal?: AbortSignal;
  /** The run that makes the call. A server's question is shown only if it can be no other run's. */
  run?: string;
  /** Whose call it is. Each user has cookies of their own. */
  user?: string;
  /** Sent as the request's `_meta`. */
  meta?: JsonObject;
  onProgress?: (progress: Progress) => void;
  /** Puts a server's question to a person. Without it, questions are declined. The call's clocks wait. */
  elicit?: (question: Question, signal: AbortSignal) => Promise<Answer>;
}

export type CallOutcome = {
  /** What happened beside the result, for the model and the user: a restart, a declined question. */
  notes: string[];
  /** The session that it was last sent in. */
  session?: string;
} & (
  | { kind: "result"; result: unknown } // as the server sent it, unchecked; may hold isError
  | { kind: "rejected"; message: string } // the server answered with a JSON-RPC error
  | { kind: "unsent"; message: string } // it never reached the server
  | { kind: "held"; message: string } // it was not sent, since `accepts` refused the session
  | { kind: "unknown"; message: string } // it was sent, then timed out, was cancelled or lost its server
);

export interface ServerOptions {
  /** Where its OAuth login is kept. */
  logins: Records;
  /** How to log in, where that is not with the command. */
  loginAdvice?: string;
  /** Told of each credential that the connection comes to hold, so that it can be redacted. */
  onSecret?: (value: string, name: string) => void;
  /** Told of what the user should know when no run is there to hear it, as after the last. */
  onWarning?: (text: string) => void;
  /** Report each call as an OpenTelemetry span, and pass its trace context to the server. */
  tracing?: boolean;
}

export interface Server {
  readonly config: ServerConfig;
  /** Names the process or HTTP session that is open now, if one is. */
  readonly session: string | undefined;
  /**
   * Starts the server on first use and waits for any refresh that is due. Never rejects.
   * Returns the same object for as long as nothing has changed. `fresh` also fetches a list that may not be kept.
   */
  list(fresh?: boolean): Promise<Listing>;
  /** If the server has never started, the next `list` tries it again and waits. */
  revive(): void;
  /** Starts or restarts the server if need be. Never rejects. */
  call(tool: string, args: JsonObject, options?: CallOptions): Promise<CallOutcome>;
  /** The prompt's messages, each with one MCP content block. */
  getPrompt(
    name: string,
    args: Record<string, string>,
    options?: CallOptions,
  ): Promise<{ role: string; content: unknown }[]>;
  /** The last lines of stderr, and of stdout that was not JSON-RPC. */
  output(): { stderr: string[]; stray: string[] };
  /** Ends the server and all its descendants. Also cuts a start short. */
  close(): Promise<void>;
}
