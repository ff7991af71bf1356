// What a run tells its caller: events while it goes, and a result when it ends.

import { isMedia } from "./blocks.ts";
import type { CallStatus, Cause, Ending, PendingCall, ResultBlock, Usage } from "./facts.ts";
import type { JsonObject } from "./json.ts";
import type { Outcome } from "./outcomes.ts";
import { ownOf } from "./result-value.ts";

export interface RunResult<Output = unknown> {
  runId: string;
  outcome: Ending["outcome"];
  /** The model's final text. Empty unless the run is done, or its answer was cut. */
  answer: string;
  /** The answer, parsed and checked, when the run has an output schema. */
  output?: Output;
  /** The web pages that the answer cites. */
  sources?: { url: string; title: string | null }[];
  /** Why the run is not done. */
  reason?: string;
  cause?: Cause;
  limit?: Extract<Ending, { outcome: "limit" }>["limit"];
  /** The calls that wait for approval. */
  pending?: PendingCall[];
  /** Only trusted read-only calls were made. */
  dryRun?: true;
  /** The calls that a dry run left out. */
  skipped?: { tool: string; args: JsonObject }[];
  /** The servers that were unavailable for all or part of the run. */
  missingServers?: string[];
  /** This and the figures below cover the whole run, however often it was resumed. */
  turns: number;
  calls: number;
  callsByStatus: Partial<Record<CallStatus, number>>;
  costUsd: number;
  seconds: number;
  usage: Usage;
}

export interface ToolCall {
  id: string;
  /** The run_code call that makes this one. */
  parent?: string;
  /** `server.tool` */
  tool: string;
  args: JsonObject;
}

export interface ToolResult {
  status: CallStatus;
  /** All of it, also where the model gets only a preview. */
  text: string;
  /** The tool's own text, if `text` differs from it by a heading, a notice or a blank. */
  ownText?: string;
  /** The structured content. */
  data?: unknown;
  media?: Extract<ResultBlock, { type: "image" | "document" }>[];
}

export function resultOf({ status, text, data, own, blocks = [] }: Outcome): ToolResult {
  const media = blocks.filter(isMedia);
  const ownText = ownOf({ text, own }).text;
  return {
    status,
    text,
    ...(ownText !== undefined && ownText !== text && { ownText }),
    ...(data !== undefined && { data }),
    ...(media.length > 0 && { media }),
  };
}

export type AgentEvent<Output = unknown> =
  | { type: "start"; runId: string }
  | { type: "text"; text: string }
  /** The text since the last `reply` is not part of the conversation after all. */
  | { type: "discard" }
  /** A whole block of it, as far as the API shows it. */
  | { type: "thinking"; text: string }
  /** What the model remarked between its calls, on models that keep that out of their text. */
  | { type: "note"; text: string }
  | { type: "reply"; stop: string | null; usage: Usage; totalUsd: number }
  | { type: "retry"; reason: string; waitMs: number }
  | ({ type: "call" } & ToolCall)
  | { type: "progress"; id: string; progress: number; total?: number; message?: string }
  | ({
      type: "result";
      /** The result's first line. */
      summary: string;
      ms: number;
    } & ToolCall &
      ToolResult)
  | { type: "notice"; text: string }
  | { type: "end"; result: RunResult<Output> };

export interface ApprovalRequest extends PendingCall {
  /** False when an `ask` rule would overrule a standing approval. */
  canRemember: boolean;
}

/** `true` is "once", and `false` is a refusal with no reason. "later" pauses the run, as if nobody were there. */
export type Approval = boolean | "once" | "run" | "always" | "later" | { deny: string };
