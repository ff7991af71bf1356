// What each stop reason means for the conversation and for the run.
import type { Cause, Ending, ReplyFact } from "./facts.ts";

export type Verdict = Pick<ReplyFact, "keep" | "note" | "next">;

export interface Stopped {
  stop: string | null;
  /** The API's own words on a refusal. */
  details?: string;
  hasCalls: boolean;
  hasContent: boolean;
  /** It should go on from text that was cut. */
  continuesCut: boolean;
  /** Replies in a row, before this one, that neither called a tool nor finished. */
  setbacks: number;
  /** Whether the next request can allow a longer reply. */
  canGrow: boolean;
  /** Set when the dollar limit is what kept the reply short. */
  outOfMoney?: Ending;
  wantsJson: boolean;
  /** How a finished answer breaks the output schema. */
  schemaProblem?: string;
  /** Set when a finished answer would not make the run done, or not without the model's word. */
  undone?: Ending | "confirm";
}

/** The host's own stop reason, for a reply that tried to call a tool and made no usable call. */
export const MALFORMED_CALL = "malformed_tool_use";

const MAX_SETBACKS = 3;
const MAX_PAUSES = 10;

export function judge(reply: Stopped): Verdict {
  const keep = reply.hasContent;
  const again = (cause: Cause, reason: string, most = MAX_SETBACKS): Verdict["next"] =>
    reply.setbacks < most ? "ask" : { outcome: "incomplete", cause, reason };

  switch (reply.stop) {
    case "tool_use":
    case "end_turn":
    case "stop_sequence":
      // Some endpoints say end_turn beside whole calls, so the content decides.
      if (reply.hasCalls) return { keep, next: "calls" };
      if (reply.continuesCut && !keep) {
        return {
          keep,
          next: {
            outcome: "incomplete",
            cause: "max_tokens",
            reason: "The model's answer was cut, and it did not go on.",
          },
        };
      }
      if (!keep || reply.stop === "tool_use") {
        return {
          keep: false,
          note: "Your last reply held no answer and no valid tool call. Call a tool by its exact name, or give your answer.",
          next: again("no_answer", "The model's replies held no answer and no valid tool call."),
        };
      }
      if (reply.schemaProblem === undefined) return { keep, next: reply.undone ?? { outcome: "done" } };
      return {
        keep,
        note: `That answer does not fit the required JSON schema: ${reply.schemaProblem}\nAnswer again with only the corrected JSON.`,
        next: again("output_schema", `The answer does not fit the output schema: ${reply.schemaProblem}`),
      };

    case MALFORMED_CALL:
      return {
        keep: false,
        note: "Your last reply was dropped: its tool call could not be read, so nothing was run. Call one of your tools by its exact name, with a JSON object of arguments. If the task is done, say what you did.",
        next: again(
          "malformed_call",
          "The model's tool calls could not be read. Use a model, and a chat template, made for calling tools.",
        ),
      };

    case "max_tokens": {
      const next =
        reply.outOfMoney ??
        again("max_tokens", "The model's replies kept running into the output limit (max_tokens).");
      // Cut prose can be continued. A cut call or cut JSON cannot, and is never used.
      if (keep && !reply.hasCalls && !reply.wantsJson) {
        return {
          keep,
          next,
          note: "Your reply was cut at the output limit. Go on exactly where it stopped.",
        };
      }
      if (reply.canGrow || reply.outOfMoney) return { keep: false, next };
      const note =
        "Your last reply was cut at the output limit (max_tokens), so it was dropped and none of its calls ran. Do the work in smaller pieces.";
      return { keep: false, next, note };
    }

    case "pause_turn":
      if (reply.hasCalls) return { keep, next: "calls" };
      return {
        keep,
        next: again("no_answer", `The model's turn was paused more than ${MAX_PAUSES} times.`, MAX_PAUSES),
      };

    case "model_context_window_exceeded": {
      const next = again("context_window", "The model's replies kept running past its context window.");
      return { keep: false, next: next === "ask" ? "compact" : next };
    }

    case "schema_enforcement_failed":
      return {
        keep: false,
        next: again("output_schema", "The model could not produce output that fits the schema."),
      };

    case "refusal": {
      const reason = `The model refused${reply.details ? ` (${reply.details})` : ""}.`;
      return { keep: false, next: { outcome: "refused", reason } };
    }

    default: {
      const reason = `The model stopped for an unknown reason (${reply.stop}), so nothing in its reply was run.`;
      return { keep: false, next: { outcome: "incomplete", cause: "no_answer", reason } };
    }
  }
}
