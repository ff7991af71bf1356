// Shows one turn of a chat as it happens: live in a terminal, and line by line anywhere else.
import type { AgentEvent } from "../../core/events.ts";
import { clip } from "../../core/text.ts";
import {
  dollars,
  duration,
  hasCursor,
  holdingLines,
  oneLine,
  paint,
  print,
  sayPainted,
} from "../../terminal/print.ts";
import { briefArgs, eventLine } from "../../terminal/report.ts";
import { MarkdownStream } from "./markdown-stream.ts";
import { Screen } from "./screen.ts";

const FRAME_MS = 50;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MOST_CALLS = 8;

type EventOf<Type> = Extract<AgentEvent, { type: Type }>;

export interface View {
  show(event: AgentEvent): void;
  /** Leaves the screen to a prompt. */
  aside<T>(prompt: () => Promise<T>): Promise<T>;
  close(): void;
}

export function openView(spentUsd: () => number, json: boolean): View {
  const live = !json && hasCursor(process.stdout) && hasCursor(process.stderr);
  return live ? new LiveView(spentUsd) : plainView(json);
}

/** A pipe cannot take text back, so each reply is printed once it is whole. */
function plainView(json: boolean): View {
  let text = "";
  return {
    show(event) {
      if (event.type === "text") text += event.text;
      if (event.type === "reply" && text && !json) print(text);
      if (event.type === "reply" || event.type === "discard") text = "";
      const line = eventLine(event);
      if (line) sayPainted(line);
    },
    aside: holdingLines,
    close() {},
  };
}

class LiveView implements View {
  readonly #screen = new Screen();
  readonly #spentUsd: () => number;
  readonly #started = performance.now();
  readonly #timer = setInterval(() => this.#draw(), FRAME_MS);
  readonly #calls = new Map<
    string,
    { call: EventOf<"call">; since: number; progress?: EventOf<"progress"> }
  >();
  /** The reply that is streaming, with the lines of it that are on the screen for good. */
  #reply: { stream: MarkdownStream; shown: string[]; draft?: string[] } | undefined;
  /** Lines to add. They wait for a reply to end, so that they do not land in the middle of it. */
  #lines: string[] = [];
  #prompts = 0;
  #closed = false;

  constructor(spentUsd: () => number) {
    this.#spentUsd = spentUsd;
  }

  show(event: AgentEvent): void {
    switch (event.type) {
      case "text":
        if (!this.#reply) this.#draw();
        this.#reply ??= { stream: new MarkdownStream(), shown: [] };
        this.#reply.stream.add(event.text);
        this.#reply.draft = undefined;
        break;
      case "discard":
        if (this.#reply && !this.#screen.takeBack(this.#reply.shown))
          this.#lines.unshift(paint("yellow", "! The reply above was dropped, and is not part of the chat."));
        this.#reply = undefined;
        break;
      case "reply":
        this.#lines = [...(this.#reply?.stream.take(this.#screen.width, true).settled ?? []), ...this.#lines];
        this.#reply = undefined;
        break;
      case "call":
        this.#calls.set(event.id, { call: event, since: performance.now() });
        break;
      case "progress":
        Object.assign(this.#calls.get(event.id) ?? {}, { progress: event });
        break;
      case "result":
        this.#calls.delete(event.id);
    }
    const line = eventLine(event);
    if (line) this.#lines.push(...line.split("\n"));
  }

  async aside<T>(prompt: () => Promise<T>): Promise<T> {
    this.#flush();
    this.#prompts++;
    try {
      return await prompt();
    } finally {
      this.#prompts--;
      if (this.#closed) this.#flush();
    }
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#flush();
  }

  #flush(): void {
    if (this.#prompts === 0) this.#screen.draw(this.#lines.splice(0), []);
  }

  #draw(): void {
    if (this.#prompts > 0) return;
    const reply = this.#reply;
    let lasting = reply ? [] : this.#lines.splice(0);
    if (reply && !reply.draft) {
      ({ settled: lasting, draft: reply.draft } = reply.stream.take(this.#screen.width));
      for (const line of lasting) reply.shown.push(line);
    }
    this.#screen.draw(lasting, [...(reply?.draft ?? []), ...this.#lines, ...this.#status()]);
  }

  #status(): string[] {
    const now = performance.now();
    const spinner = paint("cyan", SPINNER[Math.floor(now / 100) % SPINNER.length] ?? "");
    const elapsed = (since: number) => (now - since < 1000 ? "" : duration(now - since));
    const calls = [...this.#calls.values()].slice(0, MOST_CALLS).map(({ call, since, progress }) => {
      // The arguments come last, since a narrow terminal cuts the line.
      const about = [oneLine(call.tool), progress && progressOf(progress), elapsed(since)].filter(Boolean);
      return `${call.parent ? "  " : ""}${spinner} ${about.join(" ")} ${paint("dim", briefArgs(call.args))}`;
    });
    const more = this.#calls.size > MOST_CALLS && `${this.#calls.size - MOST_CALLS} more calls`;
    const figures = [more, dollars(this.#spentUsd()), elapsed(this.#started), "Ctrl-C stops"].filter(Boolean);
    const foot = `${calls.length > 0 ? " " : spinner} ${paint("dim", figures.join(" · "))}`;
    return [...calls, foot].map((line) => this.#screen.rows(line)[0] ?? "");
  }
}

function progressOf({ progress, total, message = "" }: EventOf<"progress">): string {
  const amount = total
    ? `${Math.round(Math.max(0, Math.min(1, progress / total)) * 100)}%`
    : String(progress);
  return oneLine(`${amount} ${clip(message, 80)}`.trim());
}
