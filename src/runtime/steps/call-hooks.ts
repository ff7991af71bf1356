// The caller's hooks around each call to a server. One that throws stops the run, and lets nothing through.

import { copyOf } from "../../core/copy.ts";
import { ToolhelmError } from "../../core/errors.ts";
import { resultOf, type ToolCall } from "../../core/events.ts";
import { BY_HOOK, denied, notStarted, type Outcome } from "../../core/outcomes.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { CallHooks } from "../options.ts";
import type { Run } from "./run.ts";

/** A copy, since the arguments that were approved are the ones to send. */
const shown = <T>(run: Run, value: T) => copyOf(run.parts.redactor.clean(value));

/** The agent's, then that of the earlier message that the call came from, then this message's. */
function hooksOf<Name extends keyof CallHooks>({ parts, hooks }: Run, name: Name, { id, parent }: ToolCall) {
  const all = [parts.hooks, hooks.waiting?.get(parent ?? id), hooks].map((one?: CallHooks) => one?.[name]);
  return new Set(all.filter((hook) => hook !== undefined));
}

/** The outcome of a call that a hook refuses. */
export async function beforeCall(run: Run, call: ToolCall): Promise<Outcome | undefined> {
  try {
    for (const hook of hooksOf(run, "beforeCall", call)) {
      const answer = await unlessAborted(Promise.resolve(hook(shown(run, call))), run.signal);
      if (answer === undefined) continue;
      if (answer === false) return denied(BY_HOOK);
      if (typeof answer?.deny === "string") return denied(BY_HOOK, answer.deny);
      throw new ToolhelmError("usage", 'beforeCall must give { deny: "reason" } or nothing.');
    }
    return undefined;
  } catch (error) {
    run.fail(error);
    return notStarted("the program that runs this agent failed");
  }
}

/** Each hook gets the result as the one before it left it. */
export async function afterCall(run: Run, call: ToolCall, given: Outcome): Promise<Outcome> {
  const { status, notes } = given;
  const withheld: Outcome = { status, notes, text: "The call was made, but its result is withheld." };
  let outcome = given;
  try {
    for (const hook of hooksOf(run, "afterCall", call)) {
      const asking = Promise.resolve(hook(shown(run, call), shown(run, resultOf(outcome))));
      const settled = await unlessAborted(
        asking.then((answer) => ({ answer })),
        run.signal,
      );
      if (!settled) return withheld;
      const { answer } = settled;
      if (answer === undefined) continue;
      if (typeof answer?.text !== "string")
        throw new ToolhelmError(
          "usage",
          `afterCall must give { text } or nothing, not a value of type ${typeof answer}.`,
        );
      outcome = { status, notes, text: answer.text };
    }
    return outcome;
  } catch (error) {
    run.fail(error);
    return withheld;
  }
}
