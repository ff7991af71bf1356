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
  #used = 0;
  #mismatch: string | undefined;

  constructor(replies: RecordedReply[], endpoint: Discovered = {}) {
    [this.#replies, this.#endpoint] = [replies, endpoint];
  }

  async send(request: ModelRequest): Promise<Attempt> {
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
