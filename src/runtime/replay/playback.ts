// A model that gives recorded replies, from a journal or from an eval's recording, to a run with real servers.
import type { Discovered } from "../../core/facts.ts";
import { NO_USAGE, promptTokens } from "../../core/state.ts";
import type { Attempt, Model, ModelRequest } from "../../model/model.ts";

export interface RecordedReply {
  got: Attempt;
  /** How the request differs from the one that got this reply, if it does. */
  check?(request: ModelRequest): string | undefined;
}

export class Playback implements Model {
  readonly #replies: RecordedReply[];
  readonly #endpoint: Discovered;
  readonly #confirms: boolean;
  #used = 0;
  #mismatch: string | undefined;

  /** `confirms` is whether the replies hold the model's word on failed calls. If not, its answer stands for that. */
  constructor(replies: RecordedReply[], endpoint: Discovered = {}, confirms = true) {
    [this.#replies, this.#endpoint, this.#confirms] = [replies, endpoint, confirms];
  }

  async send(request: ModelRequest): Promise<Attempt> {
    if (request.purpose === "confirm" && !this.#confirms)
      return { reply: { content: [{ type: "text", text: "YES" }], stop: "end_turn" }, usage: NO_USAGE };
    const next = this.#replies[this.#used++];
    this.#mismatch ??= next ? next.check?.(request) : "the run asks for more replies than were recorded.";
    if (next && !this.#mismatch) return next.got;
    return { failure: { kind: "fatal", message: "The recording no longer matches." }, usage: NO_USAGE };
  }

  async discover() {
    return { found: this.#endpoint };
  }

  async countTokens(): Promise<number> {
    return promptTokens(this.#replies[this.#used]?.got.usage ?? NO_USAGE);
  }

  /** How the run, which has ended for `reason`, parted from the recording, if it did. */
  mismatch(reason = ""): string | undefined {
    const early = `the run ended after ${this.#used} of ${this.#replies.length} recorded requests. ${reason}`;
    return this.#mismatch ?? (this.#used < this.#replies.length ? early : undefined);
  }
}
