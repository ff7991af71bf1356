// The last lines of a stream of text, in bounded memory.
import { clip } from "../../core/text.ts";

const LINES = 20;
const LINE_LENGTH = 1000;

export class Tail {
  #lines: string[] = [];
  #partial = "";

  write(text: string): void {
    const lines = (this.#partial + text).split("\n");
    this.#partial = clip(lines.pop() ?? "", LINE_LENGTH);
    const fresh = lines.filter((line) => line.trim()).slice(-LINES);
    this.#lines = [...this.#lines, ...fresh.map((line) => clip(line.trimEnd(), LINE_LENGTH))].slice(-LINES);
  }

  lines(): string[] {
    return [...this.#lines, this.#partial.trimEnd()].filter(Boolean).slice(-LINES);
  }
}
