// The script that a user gives with a task. It is a round of one run_code call, ahead of the model's first turn.
import { textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { Ending, FactBody, Flags, ResultFact } from "../../core/facts.ts";
import type { History } from "../../core/history.ts";
import { canonical } from "../../core/json.ts";
import type { Outcome } from "../../core/outcomes.ts";
import { startsOver } from "../../core/script.ts";
import type { State } from "../../core/state.ts";
import { clip } from "../../core/text.ts";
import { notAllDone } from "../../core/undone.ts";
import { markIn } from "../../policy/redact.ts";
import type { Opening } from "../options.ts";
import { misfitOf } from "./generate.ts";
import type { Run } from "./run.ts";

const SHOWN_CHARS = 4000;

type ScriptFact = Extract<FactBody, { type: "script" }>;

/** The script that an opening starts: a new run's, or at the end of a dry run, the one that listed its calls. */
export function scriptOf(run: Run, opening: Opening, { dryRun }: Flags): ScriptFact | undefined {
  const { history } = run;
  if (opening.script === undefined) {
    const listed = !dryRun && history.skipped.length > 0 && history.state.next !== "calls";
    const { script } = history;
    return listed && script && !script.final && !opening.message ? rerunOf(history, script.code) : undefined;
  }
  if (history.asked.length > 0)
    throw new ToolhelmError(
      "usage",
      `A script goes with a run's first message, and run ${run.id} has had that.`,
    );
  const code = opening.script
    .replace(/^\ufeff/, "")
    .replace(/^#!/, "//")
    .replaceAll("\r\n", "\n");
  if (!code.trim()) throw new ToolhelmError("usage", "The script is empty.");
  const kept = run.parts.redactor.clean(code);
  const mark = kept !== code && markIn(kept);
  if (mark)
    throw new ToolhelmError(
      "usage",
      `The script holds a secret, which a run keeps only as ${mark}. Give that to its server in the config instead.`,
    );
  return { type: "script", id: opening.scriptId ?? "script", code };
}

function rerunOf(history: History, code: string): ScriptFact {
  return { type: "script", id: `script${history.length}`, code };
}

/** Its log and the host's notes are no part of the answer, and no model may be there to read them. */
export function showOutput(run: Run, { status, script, pending, notes = [] }: Outcome): void {
  const failure = status === "error" && !pending && script && `The script did not finish: ${script.output}`;
  for (const text of [script?.log, ...(status === "ok" ? notes : [failure])])
    if (text) run.notice(clip(text, SHOWN_CHARS));
}

/** How the run ends, if its script has returned. */
export async function verdictOnScript(
  { script, outputSchema, conversation }: History,
  check: (value: unknown) => Promise<string | undefined>,
): Promise<Ending | undefined> {
  if (script?.result?.status !== "ok") return undefined;
  const misfit = outputSchema && (await misfitOf(outputSchema, script.result.output ?? "", check));
  if (misfit) {
    const reason = `What the script returned does not fit the output schema: ${misfit}`;
    return { outcome: "incomplete", cause: "output_schema", reason };
  }
  // No model is there to say that a call was not needed, so only a read may fail for good.
  const failed = new Map<string, ResultFact>();
  for (const { intent, result } of conversation.records.values()) {
    if (!result?.parent) continue;
    const call = canonical([result.tool, (intent ?? result).args]);
    if (result.status === "ok" || result.status === "skipped") failed.delete(call);
    else if (!(result.status === "error" && result.readOnly)) failed.set(call, result);
  }
  return failed.size > 0 ? notAllDone([...failed.values()]) : { outcome: "done" };
}

/** The model step, for a run whose script may come first. */
export async function afterScript(run: Run, generate: () => Promise<State>): Promise<State> {
  const { history } = run;
  if (history.script && startsOver(history.script) && history.state.next === "ask" && !run.hooks.recorded) {
    await run.record({ ...rerunOf(history, history.script.code), again: true });
    return run.state();
  }
  const state = await generate();
  const { next } = state;
  const result = history.script?.result;
  if (!result || result.status === "ok" || typeof next === "string" || !("reason" in next)) return state;
  const error = clip(result.output ?? textOf(result.content), SHOWN_CHARS);
  const reason = `The script did not finish: ${error}\nThe model could not take over. ${next.reason}`;
  return { ...state, next: { ...next, reason } };
}
