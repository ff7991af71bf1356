// The hooks through which a run reaches a person, if one is there.
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Hooks } from "../runtime/options.ts";
import type { Keys } from "./choose.ts";
import { holdingLines, isInteractive, markPastes } from "./print.ts";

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
  const ask = <T>(
    signal: AbortSignal,
    prompt: (prompts: typeof import("./ask-person.ts"), keys: Keys) => Promise<T>,
  ) =>
    around(async () => {
      let typed = false;
      const onKeys = (keys: Buffer) => {
        typed = true;
        if (keys.includes(CTRL_C)) onCancel();
      };
      // A prompt that had the terminal itself would throw once that is closed.
      const input = new PassThrough();
      process.stdin.on("error", onCancel).setRawMode(true).on("data", onKeys).resume();
      const unmark = () => markPastes(false);
      process.on("exit", unmark);
      markPastes(true);
      try {
        // Keys that were pressed before the question showed must not answer it.
        const prompts = await import("./ask-person.ts");
        await sleep(DRAIN_MS);
        while (typed && !signal.aborted) {
          typed = false;
          await sleep(QUIET_MS);
        }
        return signal.aborted
          ? undefined
          : await prompt(prompts, { input: process.stdin.pipe(input), signal });
      } finally {
        process.off("exit", unmark);
        unmark();
        process.stdin.unpipe(input).off("data", onKeys).pause().setRawMode(false);
        process.stdin.off("error", onCancel);
      }
    });
  return {
    async approve(call, signal) {
      const approval = await ask(signal, ({ askApproval }, keys) => askApproval(call, keys));
      if (approval === undefined) onCancel();
      return approval ?? false;
    },
    elicit: async (question, signal) =>
      (await ask(signal, ({ askQuestion }, keys) => askQuestion(question, keys))) ?? { action: "cancel" },
  };
}
