// All that the command prints passes here, so that no text from a server or model can drive the terminal.

import { styleText } from "node:util";
import type { Usage } from "../core/facts.ts";
import { stringifyExact } from "../core/json.ts";
import { promptTokens } from "../core/state.ts";
import { clip } from "../core/text.ts";

// Controls, bar tab and line ends, and the marks that reorder text.
// biome-ignore lint/suspicious/noControlCharactersInRegex: finding them is the job
const UNSAFE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g;

const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Shows each control character as an escape. Inside JSON that means the same. */
export function safe(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** Also shows the characters that take no room, for text that a person must judge. */
export function revealed(text: string): string {
  return safe(text).replace(/[\r\u2028\u2029\p{Cf}]|[\u{e0100}-\u{e01ef}]/gu, (hidden) =>
    hidden.split("").map(escaped).join(""),
  );
}

export function oneLine(text: string): string {
  return safe(text.replace(/\s+/g, (gap) => (/[\r\n]/.test(gap) ? " " : gap)));
}

export type Style = Parameters<typeof styleText>[0];

/** Safe text, styled if `stream` is a terminal that wants it. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stderr): string {
  return isColoured(stream) ? styleText(style, safe(text), { validateStream: false }) : safe(text);
}

export function isColoured(stream: NodeJS.WriteStream): boolean {
  return hasCursor(stream) && !process.env.NO_COLOR;
}

export function hasCursor(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== "dumb";
}

/** Has the terminal put a mark at each end of a paste, or stop that. */
export function markPastes(on: boolean): void {
  if (hasCursor(process.stderr)) process.stderr.write(on ? "\x1b[?2004h" : "\x1b[?2004l");
}

/** To stdout, which carries only what was asked for. */
export function print(text: string): void {
  process.stdout.write(safe(text.endsWith("\n") ? text : `${text}\n`));
}

export function printJson(value: unknown): void {
  print(stringifyExact(value));
}

/** To stderr. */
export function say(text: string, style?: Style): void {
  sayPainted(style ? paint(style, text) : safe(text));
}

let held: string[] | undefined;

/** For a line that is already safe. */
export function sayPainted(line: string): void {
  if (held) held.push(line);
  else process.stderr.write(`${line}\n`);
}

/** Keeps lines back while a prompt is on the screen, since it would draw over them. */
export async function holdingLines<T>(prompt: () => Promise<T>): Promise<T> {
  held ??= [];
  try {
    return await prompt();
  } finally {
    const lines = held ?? [];
    held = undefined;
    for (const line of lines) sayPainted(line);
  }
}

export function isInteractive(): boolean {
  return process.stderr.isTTY === true && process.stdin.isTTY === true;
}

export function indent(text: string, by = "  "): string {
  return text.replace(/^/gm, by);
}

/** Pads every column but the last. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(oneLine));
  const widths: number[] = [];
  for (const row of cells)
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  return cells
    .map((row) =>
      row
        .map((cell, i) => cell.padEnd(widths[i] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

/** A table whose last column is cut where a terminal on stdout would wrap it. */
export function fittedTable(rows: string[][], margin = 0): string {
  const columns = (process.stdout.isTTY && process.stdout.columns) || Number.POSITIVE_INFINITY;
  const [before = ""] = table(rows.map((row) => [...row.slice(0, -1), "."])).split("\n", 1);
  const room = Math.max(10, columns - margin - before.length);
  return table(rows.map((row) => [...row.slice(0, -1), clip(oneLine(row.at(-1) ?? ""), room)]));
}

export function dollars(usd: number): string {
  return `$${usd.toFixed(usd < 1 ? 4 : 2)}`;
}

export function tokenCounts(usage: Usage): string {
  const grouped = (count: number) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
  return `${grouped(promptTokens(usage))} tokens in, ${grouped(usage.output)} out`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60
    ? `${minutes}m ${Math.floor(ms / 1000) % 60}s`
    : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** One word of a command that a person may paste into a shell. */
export function shellWord(word: string): string {
  return /^[\w./:@=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
