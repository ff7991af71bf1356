// Puts a server's question (an elicitation) to a person, or declines it when nobody is there.

import { messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { abortable } from "../platform/abort.ts";
import type { CallClock } from "./clock.ts";
import type { Answer, CallOptions, Question } from "./types.ts";

const WHOSE =
  'The server asked a question while several runs had calls on it, and did not say for which. It was declined. Without "shared", each run has a server of its own.';

/** A call under way. */
export interface Asker {
  clock: CallClock;
  notes: string[];
  run: CallOptions["run"];
  elicit: CallOptions["elicit"];
  /** Called when the call has ended. */
  onEnd: Set<() => void>;
}

/**
 * Older servers do not say which call a question belongs to, so every call that it could belong to
 * waits and gets the note. The question is withdrawn when the last of them ends. If they are of several
 * runs, it is shown to none.
 */
export async function askAmong(
  calls: Asker[],
  server: string,
  params: JsonObject,
  withdrawn?: AbortSignal,
): Promise<Answer> {
  if (new Set(calls.map(({ run }) => run)).size > 1) {
    for (const { notes } of calls) if (!notes.includes(WHOSE)) notes.push(WHOSE);
    return { action: "decline" };
  }
  const question = toQuestion(server, params);
  const refuse = (action: Answer["action"], why: string): Answer => {
    const link = question.mode === "url" ? ` (${clip(question.url, 2000)})` : "";
    const note = `The server asked "${clip(question.message, 500)}"${link}. ${why}`;
    for (const { notes } of calls) if (!notes.includes(note)) notes.push(note);
    return { action };
  };
  const elicit = calls.findLast((call) => call.elicit)?.elicit;
  if (!elicit) return refuse("decline", "Nobody is here to answer, so it was declined.");
  if (question.mode === "url" && !/^https?:\/\//i.test(question.url)) {
    return refuse("decline", "That is not a web address, so it was declined.");
  }

  const controller = new AbortController();
  const withdraw = () => controller.abort();
  let open = calls.length;
  const ended = () => --open === 0 && withdraw();
  withdrawn?.addEventListener("abort", withdraw);
  for (const call of calls) {
    call.clock.pause();
    call.onEnd.add(ended);
  }
  try {
    const { action, content } = await abortable(elicit(question, controller.signal), controller.signal);
    if (action !== "accept") return refuse(action, `The user chose to ${action}.`);
    return question.mode === "url"
      ? { action }
      : { action, content: { ...defaults(question.schema), ...content } };
  } catch (error) {
    return refuse("cancel", `It got no answer: ${messageOf(error)}`);
  } finally {
    withdrawn?.removeEventListener("abort", withdraw);
    for (const call of calls) {
      call.clock.resume();
      call.onEnd.delete(ended);
    }
  }
}

function toQuestion(server: string, { mode, message, url, requestedSchema }: JsonObject): Question {
  const asked = { server, message: typeof message === "string" ? message : "" };
  if (mode === "url") return { ...asked, mode, url: typeof url === "string" ? url : "" };
  return { ...asked, mode: "form", schema: isObject(requestedSchema) ? requestedSchema : {} };
}

function defaults({ properties }: JsonObject): Answer["content"] {
  const fields = Object.entries(isObject(properties) ? properties : {});
  const given = fields.flatMap(([name, field]) =>
    isObject(field) && field.default !== undefined && field.default !== null ? [[name, field.default]] : [],
  );
  return Object.fromEntries(given);
}
