// What a run tells its caller: events while it goes, and a result when it ends.
import type { CallStatus, Ending, PendingCall, Usage } from "./facts.ts";
import type { JsonObject } from "./json.ts";

export interface RunResult {
  runId: string;
  outcome: Ending["outcome"];
  /** The model's final text. Empty unless the run is done, or its answer was cut. */
  answer: string;
  /** The answer, parsed and checked, when the run has an output schema. */
  output?: unknown;
  /** Why the run is not done. */
  reason?: string;
  limit?: Extract<Ending, { outcome: "limit" }>["limit"];
  /** The calls that wait for approval. */
  pending?: PendingCall[];
  /** The calls that a dry run left out. */
  skipped?: { tool: string; args: JsonObject }[];
  /** This and the figures below cover the whole run, however often it was resumed. */
  turns: number;
  calls: number;
  costUsd: number;
  seconds: number;
  usage: Usage;
}

export type AgentEvent =
  | { type: "start"; runId: string }
  | { type: "text"; text: string }
  /** The text since the last `reply` is not part of the conversation after all. */
  | { type: "discard" }
  /** What the model remarked between its calls, on models that keep that out of their text. */
  | { type: "note"; text: string }
  | { type: "reply"; stop: string | null; usage: Usage; totalUsd: number }
  | { type: "retry"; reason: string; waitMs: number }
  | { type: "call"; id: string; parent?: string; tool: string; args: JsonObject }
  | { type: "progress"; id: string; progress: number; total?: number; message?: string }
  | {
      type: "result";
      id: string;
      parent?: string;
      tool: string;
      args: JsonObject;
      status: CallStatus;
      /** The result's first line. */
      summary: string;
      ms: number;
    }
  | { type: "notice"; text: string }
  | { type: "end"; result: RunResult };

export interface ApprovalRequest extends PendingCall {
  /** False when an `ask` rule would overrule a standing approval. */
  canRemember: boolean;
}

/** `true` is "once", and `false` is a refusal with no reason. */
export type Approval = boolean | "once" | "run" | "always" | { deny: string };
