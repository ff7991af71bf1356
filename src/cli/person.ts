// The hooks through which a run reaches a person, if one is there.
import type { Hooks } from "../steps/run.ts";
import { isInteractive } from "./terminal.ts";

/** A prompt takes Ctrl-C as a key and not as a signal, so `onCancel` must stop the run. */
export function personHooks(onCancel: () => void): Pick<Hooks, "approve" | "elicit"> {
  if (!isInteractive()) return {};
  return {
    async approve(call, signal) {
      const approval = await (await import("./ask-person.ts")).askApproval(call, signal);
      if (approval === undefined) onCancel();
      return approval ?? false;
    },
    elicit: async (question, signal) => (await import("./ask-person.ts")).askQuestion(question, signal),
  };
}
