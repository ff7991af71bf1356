// A terminal with a few live lines at its foot, which are drawn again as they change.
import widthOf from "fast-string-width";
import { wrapAnsi } from "fast-wrap-ansi";

const out = process.stderr;

export class Screen {
  #live: string[] = [];

  /** One short of the terminal's, since terminals differ on what a full row does to the cursor. */
  get width(): number {
    return Math.max(2, (out.columns || 80) - 1);
  }

  get #height(): number {
    return Math.max(1, (out.rows || 24) - 1);
  }

  /** Adds `lasting` lines, and puts `live` ones in place of the last. All must be safe. */
  draw(lasting: string[], live: string[]): void {
    const rows = live
      .slice(-this.#height)
      .flatMap((line) => this.rows(line))
      .slice(-this.#height);
    if (lasting.length === 0 && rows.join("\n") === this.#live.join("\n")) return;
    out.write(this.#erase(this.#live) + [...lasting, ...rows].map((line) => `${line}\n`).join(""));
    this.#live = rows;
  }

  /** Takes back the latest lasting lines. False if some have scrolled out of reach. */
  takeBack(lines: string[]): boolean {
    const all = [...lines, ...this.#live];
    if (this.#count(all) > this.#height) return false;
    out.write(this.#erase(all));
    this.#live = [];
    return true;
  }

  rows(line: string): string[] {
    const options = { hard: true, trim: false, wordWrap: false };
    return wrapAnsi(line.replaceAll("\t", "    "), this.width, options).split("\n");
  }

  /** Counted now, since the window may have been resized. */
  #count(lines: string[]): number {
    return lines.reduce((rows, line) => rows + (Math.ceil(widthOf(line) / (this.width + 1)) || 1), 0);
  }

  #erase(lines: string[]): string {
    return lines.length > 0 ? `\r\x1b[${this.#count(lines)}A\x1b[J` : "";
  }
}
