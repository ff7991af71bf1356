// The last lines of a stream of text, in bounded memory.
import { clip } from "../../core/text.ts";

const LINES = 20;
const LINE_LENGTH = 1000;
const FRAME_LINES = 4;
/** A line of a stack trace: "at …" in Node, Java and .NET; a call, its place, or its creator in Go. */
const FRAME = /^(\s+at |[\w./-]+[([].*\)$|\t.*\.(go|s):\d|created by )/;

export class Tail {
  readonly #shortenTraces: boolean;
  #lines: string[] = [];
  #partial = "";
  #framesInARow = 0;

  /** Most runtimes print the cause above its frames, which would push it out. `shortenTraces` prevents that. */
  constructor({ shortenTraces = false } = {}) {
    this.#shortenTraces = shortenTraces;
  }

  write(text: string): void {
    const lines = (this.#partial + text).split("\n");
    this.#partial = clip(lines.pop() ?? "", LINE_LENGTH);
    for (const line of lines) if (line.trim()) this.#add(clip(line.trimEnd(), LINE_LENGTH));
    this.#lines = this.#lines.slice(-LINES);
  }

  lines(): string[] {
    return [...this.#lines, this.#partial.trimEnd()].filter(Boolean).slice(-LINES);
  }

  #add(line: string): void {
    this.#framesInARow = this.#shortenTraces && FRAME.test(line) ? this.#framesInARow + 1 : 0;
    if (this.#framesInARow <= FRAME_LINES) this.#lines.push(line);
    else if (this.#framesInARow === FRAME_LINES + 1) this.#lines.push("  (more frames)");
  }
}
