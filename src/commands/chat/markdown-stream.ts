// Renders Markdown as it arrives. What can no longer change is given out once and forgotten.
import type { MarkedToken } from "marked";
import { lex } from "./lex.ts";
import { codeLines, renderBlocks } from "./markdown.ts";

export class MarkdownStream {
  #text = "";
  /** Set inside a code block: matches the line that closes it. */
  #fence: RegExp | undefined;
  /** What the last lines given out were part of. */
  #after: "nothing" | "block" | "list" = "nothing";

  add(text: string): void {
    this.#text += text;
  }

  /** `settled` lines are final. `draft` follows them, and is drawn again next time. */
  take(width: number, ended = false): { settled: string[]; draft: string[] } {
    this.#text = this.#text.replaceAll("\r\n", "\n");
    if (ended && !this.#text.endsWith("\n") && this.#text) this.#text += "\n";
    const parts: string[][] = [];
    for (let lines = this.#settle(width); lines; lines = this.#settle(width)) parts.push(lines);
    const rest = this.#fence ? (this.#text ? codeLines(this.#text) : []) : this.#render(this.#text, width);
    return { settled: [...parts.flat(), ...(ended ? rest : [])], draft: ended ? [] : rest };
  }

  /** The next lines that are final, if any. Only whole lines are judged. */
  #settle(width: number): string[] | undefined {
    const whole = this.#text.slice(0, this.#text.lastIndexOf("\n") + 1);
    if (!whole) return undefined;
    if (this.#fence) {
      const close = this.#fence.exec(whole);
      if (close) this.#fence = undefined;
      return codeLines(this.#cut(close ? close.index + close[0].length : whole.length).slice(0, -1));
    }
    const last = lex(whole).findLast((token) => token.type !== "space") as MarkedToken | undefined;
    if (!last) return undefined;
    const opening = last.type === "code" ? /^ {0,3}(`{3,}|~{3,}).*\n/.exec(last.raw) : null;
    const open = (last.type === "list" && last.items.at(-1)) || last;
    const start = whole.lastIndexOf(open.raw.trimEnd());
    if (start > 0 && whole[start - 1] === "\n") {
      const lines = this.#render(this.#cut(start), width);
      const inList = last.type === "list" && last.items.length > 1;
      if (lines.length > 0) this.#after = inList ? "list" : "block";
      return lines;
    }
    if (!opening || start !== 0) return undefined;
    const lines = this.#render(this.#cut(opening[0].length), width);
    this.#fence = new RegExp(`^ {0,3}${opening[1]}+[ \\t]*\\n`, "m");
    this.#after = "block";
    return lines;
  }

  #cut(length: number): string {
    const start = this.#text.slice(0, length);
    this.#text = this.#text.slice(length);
    return start;
  }

  #render(text: string, width: number): string[] {
    const lines = renderBlocks(lex(text), width);
    return lines.length > 0 && this.#after === "block" ? ["", ...lines] : lines;
  }
}
