// Turns a run's events into progress notes for its caller.
import type { AgentEvent } from "../../core/events.ts";
import { clip } from "../../core/text.ts";
import type { ToolContext } from "../../tool-sdk/tool.ts";

/** Callers give up on a silent call, often after a minute, and a model can think for longer. */
const HEARTBEAT_MS = 10_000;

export function progressTo(report: ToolContext["progress"]) {
  let notes = 0;
  const heartbeat = setInterval(() => note("Working"), HEARTBEAT_MS);
  const note = (message: string) => {
    heartbeat.refresh();
    report(++notes, undefined, clip(message, 200));
  };
  return {
    onEvent(event: AgentEvent): void {
      const message = noteOf(event);
      if (message) note(message);
    },
    stop: () => clearInterval(heartbeat),
  };
}

/** Names tools, but not their arguments or results: the caller is owed only the answer. */
function noteOf(event: AgentEvent): string | undefined {
  switch (event.type) {
    case "start":
      // A caller that cancels gets no result to learn the id from.
      return `Conversation ${event.runId}`;
    case "call":
      return `Calling ${event.tool}`;
    case "result":
      return `${event.tool}: ${event.status}`;
    case "retry":
      return "Waiting for the model's API";
    default:
      return undefined;
  }
}
