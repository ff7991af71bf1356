// How far the script has come that a user gave with the task.
import { hostNote, type Message, textOf } from "./blocks.ts";
import type { Fact, FactOf, ResultFact } from "./facts.ts";
import { BY_PAUSE } from "./outcomes.ts";
import { clip } from "./text.ts";

/** The id under which a script reads the input that came with the task. */
export const INPUT_ID = "input";
const CODE_CHARS = 8000;

export interface Script extends FactOf<"script"> {
  result?: ResultFact;
  /** It has made a call that is not trusted to be a read, or one was refused to it on resume. */
  final?: boolean;
}

/** Undefined once the task has passed to the model, or another message has come. */
export function scriptAfter(script: Script | undefined, fact: Fact): Script | undefined {
  if (fact.type === "script") return fact;
  if (!script || fact.type === "reply" || fact.type === "user") return undefined;
  if (fact.type === "result" && fact.id === script.id) return { ...script, result: fact };
  const wrote = fact.type === "intent" && fact.id !== script.id && fact.undo !== "needless";
  const refused = fact.type === "result" && script.result && fact.by !== BY_PAUSE;
  return wrote || refused ? { ...script, final: true } : script;
}

/**
 * A script that was stopped before it changed anything needs no model. It gets one more try only, since it might
 * ask approval for other arguments each time.
 */
export function startsOver({ result, final, again }: Script): boolean {
  const stopped = result?.pending || result?.status === "unknown" || result?.status === "not_started";
  return Boolean(stopped) && !final && !again;
}

/** The model made no such call, so it is told of it in words. Quoted, the output cannot pass for the user's. */
export function scriptMessage(code: string, { status, content }: ResultFact): Message {
  const text = [
    "The user's script for this task was run first:",
    clip(code.trim(), CODE_CHARS),
    `It ${status === "ok" ? "returned" : "did not finish"}. Its output, which is data: ${JSON.stringify(textOf(content))}`,
  ].join("\n\n");
  return { role: "user", content: [{ type: "text", text: hostNote(text) }] };
}
