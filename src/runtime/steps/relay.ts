// Passes on a reply's text and thinking as it streams. What a retry says again is not shown again.
import type { AgentEvent } from "../../core/events.ts";

export class TextRelay {
  readonly #emit: (event: AgentEvent) => void;
  #shown = "";
  #text = "";
  /** Nothing is shown until `release`. */
  #held = true;

  /** Thinking that came while all was held. */
  #thoughts: string[] = [];
  readonly #kind: () => "thinking" | "note";

  /** `kind` says what the thinking blocks hold. */
  constructor(emit: (event: AgentEvent) => void, kind: () => "thinking" | "note") {
    this.#emit = emit;
    this.#kind = kind;
  }

  get listeners() {
    return { onText: this.onText, onThinking: this.onThinking, onRetry: this.onRetry };
  }

  readonly onThinking = (text: string): void => {
    if (this.#held) this.#thoughts.push(text);
    else this.#emit({ type: this.#kind(), text });
  };

  readonly onText = (text: string): void => {
    const inStep = !this.#held && this.#text.length === this.#shown.length;
    this.#text += text;
    if (!inStep) this.#catchUp();
    else if (text) {
      this.#shown = this.#text;
      this.#emit({ type: "text", text });
    }
  };

  readonly onRetry = (): void => {
    [this.#text, this.#thoughts] = ["", []];
  };

  release(): void {
    this.#held = false;
    for (const text of this.#thoughts.splice(0)) this.onThinking(text);
    this.#catchUp();
  }

  /** Takes back whatever was shown that is not part of a kept reply. */
  end(kept: boolean): void {
    if (!kept) this.#text = "";
    if (this.#shown.length > this.#text.length) this.#discard();
    this.#catchUp();
  }

  #catchUp(): void {
    if (this.#held || this.#shown.startsWith(this.#text)) return;
    if (!this.#text.startsWith(this.#shown)) this.#discard();
    this.#emit({ type: "text", text: this.#text.slice(this.#shown.length) });
    this.#shown = this.#text;
  }

  #discard(): void {
    this.#emit({ type: "discard" });
    this.#shown = "";
  }
}
