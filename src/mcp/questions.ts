// Puts a server's question (an elicitation) to a person, or declines it when nobody is there.

import { messageOf } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { abortable } from "../platform/abort.ts";
import type { CallClock } from "./clock.ts";
import type { Answer, CallOptions, Question } from "./types.ts";

const WHOSE =
  'The server asked a question while several runs had calls on it, and did not say for which. It was declined. Without "shared", each run has a server of its own.';
const LEFT_OVER =
  "The server asked a question that may be left over from another run's interrupted call, so it was declined. If this call needed an answer, make it again: it will get a new connection.";
/** Of open questions on one connection, and of notes about them on one call. */
const MOST = 20;

/** A call under way. */
export interface Asker {
  clock: CallClock;
  notes: string[];
  run: CallOptions["run"];
  user: CallOptions["user"];
  elicit: CallOptions["elicit"];
  /** Called when the call has ended. */
  onEnd: Set<() => void>;
}

/** The calls on one connection. Older servers do not say which of them a question belongs to. */
export class Askers {
  readonly #calls = new Set<Asker>();
  /** The run of each request that has had no reply. A server may go on with one that was cancelled. */
  readonly #unanswered = new Map<unknown, Asker["run"]>();
  readonly #onLeftOver: () => void;
  #open = 0;

  /** `onLeftOver` is called when only a new connection can show whose the questions are. */
  constructor(onLeftOver: () => void) {
    this.#onLeftOver = onLeftOver;
  }

  get idle(): boolean {
    return this.#calls.size === 0;
  }

  add(call: Asker): void {
    this.#calls.add(call);
    call.onEnd.add(() => this.#calls.delete(call));
  }

  sent(id: number, { run }: Asker): void {
    this.#unanswered.set(id, run);
  }

  answered(id: unknown): void {
    this.#unanswered.delete(id);
  }

  /** The question is shown only if every call that it could belong to is one run's. */
  async ask(server: string, params: JsonObject, withdrawn: AbortSignal): Promise<Answer> {
    const calls = [...this.#calls];
    const runs = new Set(calls.map(({ run }) => run));
    const leftOver = runs.size === 1 && [...this.#unanswered.values()].some((run) => !runs.has(run));
    if (leftOver) this.#onLeftOver();
    if (leftOver || runs.size > 1) addNote(calls, leftOver ? LEFT_OVER : WHOSE);
    if (leftOver || runs.size > 1 || this.#open >= MOST) return { action: "decline" };
    this.#open++;
    return askAmong(calls, server, params, withdrawn).finally(() => this.#open--);
  }
}

function addNote(calls: Asker[], note: string): void {
  for (const { notes } of calls) if (notes.length < MOST && !notes.includes(note)) notes.push(note);
}

/** All of `calls` wait, and get any note. The question is withdrawn when the last of them ends. */
export async function askAmong(
  calls: Asker[],
  server: string,
  params: JsonObject,
  withdrawn?: AbortSignal,
): Promise<Answer> {
  const question = toQuestion(server, params);
  const refuse = (action: Answer["action"], why: string): Answer => {
    const link = question.mode === "url" ? ` (${clip(question.url, 2000)})` : "";
    addNote(calls, `The server asked "${clip(question.message, 500)}"${link}. ${why}`);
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
