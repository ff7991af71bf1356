// A choice that typing and pasting cannot make: only the arrow keys lead away from the first option, which refuses.
import type { Readable } from "node:stream";
import { isCancel, Prompt } from "@clack/core";
import { S_BAR, S_BAR_END, S_RADIO_ACTIVE, S_RADIO_INACTIVE, symbol } from "@clack/prompts";
import { clip } from "../core/text.ts";
import { oneLine, paint } from "./print.ts";

/** Where a prompt's keys come from, and what ends it early. */
export interface Keys {
  input: Readable;
  signal: AbortSignal;
}

export interface Choice<Value> {
  value: Value;
  /** What was typed beside the refusal, unless that was just a no. */
  typed: string;
}

/** Undefined if the person pressed Ctrl-C or Escape. `hint` says what typing is good for. */
export async function choose<const Value extends string>(
  message: string,
  options: [value: Value, label: string][],
  keys: Keys,
  hint = "",
): Promise<Choice<Value> | undefined> {
  let at = 0;
  let pasting = false;
  const label = (index: number) => {
    const typed = index === 0 && oneLine(clip(prompt.userInput, 200));
    return `${options[index]?.[1]}${typed ? `: ${typed}` : ""}`;
  };
  const prompt: Prompt<undefined> = new Prompt<undefined>({
    output: process.stderr,
    ...keys,
    validate: () =>
      at === 0 && /^y(es)?$/i.test(prompt.userInput.trim()) ? "Typing never agrees. Use ↓." : undefined,
    render() {
      const head = `${symbol(this.state)}  ${message}`;
      if (this.state === "cancel") return `${head}\n${S_BAR}  Not answered`;
      if (this.state === "submit") return `${head}\n${S_BAR}  ${label(at)}`;
      const lines = options.map((_, index) =>
        index === at
          ? `${paint("green", S_RADIO_ACTIVE)} ${label(index)}`
          : paint("dim", `${S_RADIO_INACTIVE} ${label(index)}`),
      );
      const foot =
        this.state === "error"
          ? paint("yellow", this.error)
          : paint("dim", `↑/↓ to navigate • Enter: confirm${hint && ` • ${hint}`}`);
      return [head, ...[...lines, foot].map((line) => `${S_BAR}  ${line}`), S_BAR_END].join("\n");
    },
  });
  prompt.on("key", (_, { name }) => {
    if (name === "paste-start" || name === "paste-end") pasting = name === "paste-start";
    if (pasting) at = 0;
    else if (name === "down") at = Math.min(at + 1, options.length - 1);
    else if (name === "up") at = Math.max(at - 1, 0);
    else if (name !== "return") at = 0;
  });
  const option = isCancel(await prompt.prompt()) ? undefined : options[at];
  return option && { value: option[0], typed: prompt.userInput.trim().replace(/^no?$/i, "") };
}
