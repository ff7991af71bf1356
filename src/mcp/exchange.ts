// One request from start to finish: its clocks, its progress, and the rounds in which the server asks for input.

import { setTimeout as sleep } from "node:timers/promises";
import { isObject, type JsonObject } from "../core/json.ts";
import { abortable } from "../platform/abort.ts";
import { CallClock } from "./clock.ts";
import type { Connection } from "./connection.ts";
import { NoReply, Rejected } from "./link.ts";
import { ProgressRelay } from "./progress.ts";
import { type Asker, askAmong } from "./questions.ts";
import type { CallOptions, Progress } from "./types.ts";

const MAX_ROUNDS = 20;
/** A round that asks for nothing means "not yet". */
const EMPTY_ROUND_MS = 250;
const URL_ELICITATION_REQUIRED = -32042;

export class Exchange implements Asker {
  readonly connection: Connection;
  readonly clock: CallClock;
  readonly notes: string[];
  readonly run: CallOptions["run"];
  readonly user: CallOptions["user"];
  readonly elicit: CallOptions["elicit"];
  readonly onEnd = new Set<() => void>();
  /** Whether the server has taken the request up, so that no later failure can count as unsent. */
  begun = false;
  readonly #progress: ProgressRelay;
  readonly #meta: CallOptions["meta"];

  constructor(connection: Connection, options: CallOptions, notes: string[]) {
    const { timeoutSeconds, maxCallSeconds } = connection.config;
    this.connection = connection;
    this.clock = new CallClock(timeoutSeconds, maxCallSeconds, options.signal);
    this.notes = notes;
    this.run = options.run;
    this.user = options.user;
    this.elicit = options.elicit;
    this.#progress = new ProgressRelay(options.onProgress);
    this.#meta = options.meta;
    connection.askers.add(this);
  }

  end(): void {
    this.clock.stop();
    this.#progress.flush();
    for (const listener of this.onEnd) listener();
  }

  readonly progress = (progress: Progress): void => {
    this.clock.touch();
    this.#progress.report(progress);
  };

  /** One message and its reply. */
  async send(method: string, params: JsonObject, tool?: JsonObject): Promise<JsonObject> {
    const { signal } = this.clock;
    const whole = this.#meta ? { ...params, _meta: this.#meta } : params;
    const result = await this.connection.request(method, whole, {
      signal,
      onprogress: this.progress,
      tool,
      asker: this,
    });
    this.begun = true;
    this.clock.touch();
    return result;
  }

  /** Sends the request, again with the answers for as long as the server asks for input. */
  async complete(method: string, params: JsonObject, tool?: JsonObject): Promise<JsonObject> {
    let answers: JsonObject = {};
    for (let round = 0; round < MAX_ROUNDS; round++) {
      let result: JsonObject;
      try {
        result = await this.send(method, { ...params, ...answers }, tool);
      } catch (error) {
        if (round < 3 && (await this.#visited(error))) continue;
        throw error;
      }
      if (result.resultType !== "input_required") return result;
      const inputResponses = await this.answer(result.inputRequests);
      const asked = Object.keys(inputResponses).length > 0;
      if (!asked) await this.wait(EMPTY_ROUND_MS);
      const { requestState } = result;
      answers = {
        ...(asked && { inputResponses }),
        ...(typeof requestState === "string" && { requestState }),
      };
    }
    throw new NoReply(`The server still asked for input after ${MAX_ROUNDS} rounds.`);
  }

  async answer(requests: unknown): Promise<JsonObject> {
    const answers: [string, unknown][] = [];
    for (const [key, request] of Object.entries(isObject(requests) ? requests : {})) {
      const { method, params }: JsonObject = isObject(request) ? request : {};
      if (method === "roots/list") answers.push([key, this.connection.roots()]);
      else if (method === "elicitation/create") answers.push([key, await this.#ask(params)]);
      else throw new NoReply(`The server asked for ${method}, which toolhelm does not offer.`);
    }
    return Object.fromEntries(answers);
  }

  wait(ms: number): Promise<void> {
    const { signal } = this.clock;
    return abortable(sleep(ms, undefined, { signal }), signal);
  }

  #ask(params: unknown) {
    const asked = askAmong([this], this.connection.config.name, isObject(params) ? params : {});
    return abortable(asked, this.clock.signal);
  }

  /** An older server refuses a request until the user has been to some pages. True if they agreed to all. */
  async #visited(error: unknown): Promise<boolean> {
    if (!(error instanceof Rejected) || error.code !== URL_ELICITATION_REQUIRED) return false;
    const pages = isObject(error.data) ? error.data.elicitations : undefined;
    if (!Array.isArray(pages) || pages.length === 0) return false;
    for (const page of pages)
      if ((await this.#ask({ ...page, mode: "url" })).action !== "accept") return false;
    return true;
  }
}
