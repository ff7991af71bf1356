// The hooks through which a run reaches a person, if one is there.
import { setTimeout as sleep } from "node:timers/promises";
import type { Hooks } from "../runtime/options.ts";
import { holdingLines, isInteractive } from "./print.ts";

export const CTRL_C = "\x03";
const DRAIN_MS = 50;
/** After this long without a key, a person has stopped typing. */
export const QUIET_MS = 800;

/**
 * A prompt takes Ctrl-C as a key and not as a signal, so `onCancel` must stop the run.
 * `around` is for a caller that has the terminal, and must hand it over for each prompt.
 */
export function personHooks(
  onCancel: () => void,
  around: <T>(prompt: () => Promise<T>) => Promise<T> = holdingLines,
): Pick<Hooks, "approve" | "elicit"> {
  if (!isInteractive()) return {};
  const ask = <T>(signal: AbortSignal, prompt: (prompts: typeof import("./ask-person.ts")) => Promise<T>) =>
    around(async () => {
      let typed = false;
      const onKeys = (keys: Buffer) => {
        typed = true;
        if (keys.includes(CTRL_C)) onCancel();
      };
      process.stdin.setRawMode(true).on("data", onKeys).resume();
      try {
        // Keys that were pressed before the question showed must not answer it.
        const prompts = await import("./ask-person.ts");
        await sleep(DRAIN_MS);
        while (typed && !signal.aborted) {
          typed = false;
          await sleep(QUIET_MS);
        }
        return signal.aborted ? undefined : await prompt(prompts);
      } finally {
        process.stdin.off("data", onKeys).setRawMode(false).pause();
      }
    });
  return {
    async approve(call, signal) {
      const approval = await ask(signal, ({ askApproval }) => askApproval(call, signal));
      if (approval === undefined) onCancel();
      return approval ?? false;
    },
    elicit: async (question, signal) =>
      (await ask(signal, ({ askQuestion }) => askQuestion(question, signal))) ?? { action: "cancel" },
  };
}
