// The chat's keyboard: a line editor between turns, and Ctrl-C during one. The terminal stays raw throughout.
import { type CompleterResult, createInterface, type Interface } from "node:readline";
import { PassThrough } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { firstLine, plural } from "../../core/text.ts";
import { CTRL_C, QUIET_MS } from "../../terminal/person.ts";
import { markPastes, oneLine, paint, safe, say } from "../../terminal/print.ts";
import { REMEMBERED } from "./history.ts";

const [PASTE_START, PASTE_END] = ["\x1b[200~", "\x1b[201~"];
const LONGEST_INLINE = 1000;

type Input = { key: string } | { paste: string };

export class Editor {
  /** Called for Ctrl-C while no line is being read. */
  onInterrupt = () => {};
  readonly #complete: (line: string) => CompleterResult;
  readonly #decoder = new StringDecoder();
  /** Text that does not fit on the line, by the label that stands for it there. */
  readonly #folded = new Map<string, string>();
  readonly #history: string[];
  /** Typed during a turn, and kept for the next line. */
  readonly #waiting: Input[] = [];
  #unfinished = "";
  #reading: { line: Interface; keys: PassThrough } | undefined;
  #ended = false;

  constructor(history: string[], complete: (line: string) => CompleterResult) {
    this.#history = history.map((text) => this.#fold(text));
    this.#complete = complete;
    process.stdin.on("end", this.#onEnd).on("error", this.#onEnd);
    process.on("exit", this.release);
    this.#grab();
  }

  readonly #grab = (): void => {
    process.stdin.setRawMode(true).off("data", this.#onData).on("data", this.#onData).resume();
    markPastes(true);
  };

  readonly release = (): void => {
    markPastes(false);
    process.stdin.off("data", this.#onData).setRawMode(false).pause();
  };

  /** Hands the keyboard to a prompt, but not in the middle of a sentence, whose Enter would answer it. */
  async lend<T>(prompt: () => Promise<T>): Promise<T> {
    for (let seen = 0; this.#waiting.length > seen; await sleep(QUIET_MS)) seen = this.#waiting.length;
    this.release();
    return prompt().finally(this.#grab);
  }

  /** One message, or undefined when there will be no more. A backslash at the end of a line adds another. */
  async read(signal: AbortSignal): Promise<string | undefined> {
    let message = "";
    for (;;) {
      const line = await this.#readLine(message ? "… " : "> ", signal);
      if (line === undefined) return undefined;
      if (line === CTRL_C) message = "";
      else if (line.endsWith("\\")) message += `${this.#unfold(line.slice(0, -1))}\n`;
      else return message + this.#unfold(line);
    }
  }

  #readLine(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    if (this.#ended || signal.aborted) return Promise.resolve(undefined);
    const keys = new PassThrough();
    const line = createInterface({
      input: keys,
      output: process.stderr,
      terminal: true,
      prompt: paint(["bold", "cyan"], prompt),
      history: this.#history,
      historySize: REMEMBERED,
      removeHistoryDuplicates: true,
      completer: this.#complete,
      signal,
    });
    return new Promise((resolve) => {
      let result: string | undefined;
      const finish = (text: string) => {
        result = text;
        line.close();
      };
      line.on("line", finish).on("close", () => {
        this.#reading = undefined;
        if (result === undefined) say("");
        resolve(result);
      });
      line.on("SIGINT", () => {
        line.write(null, { ctrl: true, name: "e" });
        say(line.line ? "^C" : "(Ctrl-D or /exit leaves the chat)", "dim");
        finish(CTRL_C);
      });
      line.on("SIGTSTP", () => {
        this.release();
        // This returns when the shell brings the process back.
        process.kill(0, "SIGTSTP");
        this.#grab();
        line.prompt(true);
      });
      this.#reading = { line, keys };
      line.prompt();
      // The editor starts to listen on the next tick.
      setImmediate(() => this.#feed());
    });
  }

  readonly #onEnd = (): void => {
    this.#ended = true;
    this.#reading?.line.close();
  };

  readonly #onData = (bytes: Buffer): void => {
    const chunk = this.#decoder.write(bytes);
    const searched = Math.max(0, this.#unfinished.length - PASTE_END.length);
    let rest = this.#unfinished + chunk;
    for (let from = searched; rest.includes(PASTE_START); from = 0) {
      const start = rest.indexOf(PASTE_START);
      const end = rest.indexOf(PASTE_END, Math.max(from, start));
      this.#typed(rest.slice(0, start));
      if (end < 0) {
        this.#unfinished = rest.slice(start);
        return;
      }
      this.#waiting.push({ paste: rest.slice(start + PASTE_START.length, end) });
      rest = rest.slice(end + PASTE_END.length);
    }
    this.#unfinished = "";
    this.#typed(rest);
    this.#feed();
  };

  #typed(keys: string): void {
    if (!this.#reading && keys.includes(CTRL_C)) {
      this.#waiting.length = 0;
      this.onInterrupt();
    }
    // Nobody types past Enter within one read, so this is a paste in a terminal that does not mark them.
    else if (/[\r\n][^\r\n]/.test(keys)) this.#waiting.push({ paste: keys });
    // Given several keys at once, readline puts them at the end of the line, wherever the cursor is.
    else for (const key of keys) this.#waiting.push({ key });
  }

  #feed(): void {
    while (this.#reading?.keys.readableFlowing) {
      const input = this.#waiting.shift();
      if (!input) return;
      if ("key" in input) this.#reading.keys.emit("data", input.key);
      else this.#reading.line.write(this.#fold(input.paste.replace(/\r\n?/g, "\n")));
    }
  }

  #fold(text: string): string {
    if (text.length <= LONGEST_INLINE && !/[\n\t]/.test(text) && safe(text) === text) return text;
    const start = oneLine(firstLine(text, 24)).replaceAll("\t", " ");
    const label = `[#${this.#folded.size + 1} ${start} (${plural(text.trimEnd().split("\n").length, "line")})]`;
    this.#folded.set(label, text);
    return label;
  }

  #unfold(line: string): string {
    return line.replace(/\[#\d+ .*? \(\d+ lines?\)\]/g, (label) => this.#folded.get(label) ?? label);
  }
}
