// How a call can end, each way with what the model should do next.

import type { CallStatus, PendingCall, ResultBlock } from "./facts.ts";
import type { OwnValue } from "./result-value.ts";

export interface Outcome {
  status: CallStatus;
  text: string;
  /** Images and documents, or the tools that a search loaded. */
  blocks?: ResultBlock[];
  data?: unknown;
  /** The result as its tool gave it, where `text` is not that. */
  own?: OwnValue;
  /** The model chose its length, so it is not stored and previewed. */
  sized?: boolean;
  /** From the host to the model, beside the result. */
  notes?: string[];
  /** The rule or person that turned it down. */
  by?: string;
  /** Its real name, for a tool that the model was never offered. */
  toolId?: string;
  /** The session with the server that it was sent in. */
  session?: string;
  /** The two parts of a script's `text`: its log, and what it returned or threw. */
  script?: { log: string; output: string };
  /** Calls of a script that need an approval which nobody is there to give. */
  pending?: PendingCall[];
}

export const BY_HOOK = "the program that runs this agent";
/** Who turned down an allowed call, when its script had been stopped for approval. */
export const BY_PAUSE = "a pause of the run";

export const noResult = (id: string) => `This run has no result "${id}". Use the id that the preview gives.`;

export const invalid = (text: string): Outcome => ({ status: "invalid", text });

export const badArguments = (tool: string, problem: string): Outcome =>
  invalid(`Bad arguments for ${tool}: ${problem}\nNothing was run. Correct the arguments and call it again.`);

export const denied = (by: string, reason?: string): Outcome => ({
  status: "denied",
  by,
  text: `Denied by ${by}${reason ? `: ${reason}` : "."}\nNothing was run. Do not retry it or work around the denial; do what you can without it, and tell the user.`,
});

export const skipped = (by: string): Outcome => ({
  status: "skipped",
  by,
  text: "Not run: this is a dry run, and the call is listed for the user. Do not retry it. Go on as if it had worked.",
});

export const notStarted = (why: string, next = "Call it again if it is still needed."): Outcome => ({
  status: "not_started",
  text: `Not started: ${sentence(why)}\nIt had no effect. ${next}`,
});

export const overtakenByPause = (): Outcome => ({
  ...notStarted("a script was stopped for approval first"),
  by: BY_PAUSE,
});

export const unknown = (why: string): Outcome => ({
  status: "unknown",
  text: `Started, outcome unknown: ${sentence(why)}\nIt may or may not have taken effect. Check before you repeat it.`,
});

export const TOOL_ERROR = "The call failed. Correct it or try another way; do not repeat it unchanged.";

function sentence(text: string): string {
  return /[.!?]$|\n/.test(text) ? text : `${text}.`;
}
