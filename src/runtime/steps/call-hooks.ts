// The caller's hooks around each call to a server. One that throws stops the run, and lets nothing through.

import { ToolhelmError } from "../../core/errors.ts";
import { resultOf, type ToolCall } from "../../core/events.ts";
import { stringifyExact } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import { BY_HOOK, denied, notStarted, type Outcome } from "../../core/outcomes.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { Run } from "./run.ts";

/** A copy, since the arguments that were approved are the ones to send. */
const shown = (run: Run, call: ToolCall) =>
  parseExact(stringifyExact(run.parts.redactor.clean(call))) as ToolCall;

/** The outcome of a call that the hook refuses. */
export async function beforeCall(run: Run, call: ToolCall): Promise<Outcome | undefined> {
  const hook = run.hooks.beforeCall;
  if (!hook) return undefined;
  try {
    const answer = await unlessAborted(Promise.resolve(hook(shown(run, call))), run.signal);
    if (answer === undefined) return undefined;
    if (answer === false) return denied(BY_HOOK);
    if (typeof answer?.deny === "string") return denied(BY_HOOK, answer.deny);
    throw new ToolhelmError("usage", 'beforeCall must give { deny: "reason" } or nothing.');
  } catch (error) {
    run.fail(error);
    return notStarted("the program that runs this agent failed");
  }
}

export async function afterCall(run: Run, call: ToolCall, outcome: Outcome): Promise<Outcome> {
  const hook = run.hooks.afterCall;
  if (!hook) return outcome;
  const { status, notes } = outcome;
  const withheld: Outcome = { status, notes, text: "The call was made, but its result is withheld." };
  try {
    const asking = Promise.resolve(hook(shown(run, call), run.parts.redactor.clean(resultOf(outcome))));
    const settled = await unlessAborted(
      asking.then((answer) => ({ answer })),
      run.signal,
    );
    if (!settled) return withheld;
    const { answer } = settled;
    if (answer === undefined) return outcome;
    if (typeof answer?.text === "string") return { status, notes, text: answer.text };
    throw new ToolhelmError(
      "usage",
      `afterCall must give { text } or nothing, not a value of type ${typeof answer}.`,
    );
  } catch (error) {
    run.fail(error);
    return withheld;
  }
}
