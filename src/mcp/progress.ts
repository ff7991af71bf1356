// Thins out a flood of progress, which every listener would otherwise have to queue. The latest always arrives.
import { clip } from "../core/text.ts";
import type { Progress } from "./types.ts";

const UNTHINNED = 100;
const GAP_MS = 100;
const MESSAGE_CHARS = 1000;

export class ProgressRelay {
  readonly #listener: ((progress: Progress) => void) | undefined;
  #count = 0;
  #latest: Progress | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(listener?: (progress: Progress) => void) {
    this.#listener = listener;
  }

  report({ progress, total, message }: Progress): void {
    this.#latest = {
      progress,
      ...(total !== undefined && { total }),
      ...(message !== undefined && { message: clip(message, MESSAGE_CHARS) }),
    };
    if (++this.#count <= UNTHINNED) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), GAP_MS);
  }

  flush(): void {
    const latest = this.#latest;
    clearTimeout(this.#timer);
    [this.#latest, this.#timer] = [undefined, undefined];
    if (latest) this.#listener?.(latest);
  }
}
