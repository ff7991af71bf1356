// The stored format: a Markdown list. docs/memory.md defines it, and every later release must read it.
import { sha256 } from "../../src/platform/sha256.ts";

export interface Note {
  text: string;
  /** The day it was saved, if known. */
  saved?: string;
  /** Where it lies in the file, from the start of its first line to the start of the line after it. */
  start: number;
  end: number;
  /** The indent of its first line, which a replacement must keep to stay a note of its own. */
  margin: string;
}

const BULLET = /^(?:[-*+•]|\d{1,9}[.)])(?:\s+|$)/;
const NOT_A_NOTE = /^(?:#{1,6}(?:\s|$)|[-=*_]{3,}$|<!--.*-->$)/;
const SAVED = /<!--\s?saved\s(\d{4}-\d\d-\d\d)\s?-->$/i;

export function parse(source: string): Note[] {
  const notes: Note[] = [];
  const lines = /([ \t\xa0]*)([^\r\n]*)(?:\r\n?|\n|$)/y;
  lines.lastIndex = source.startsWith("\ufeff") ? 1 : 0;
  let open: Note | undefined;
  let blanks = 0;
  while (lines.lastIndex < source.length) {
    const start = lines.lastIndex;
    const match = lines.exec(source);
    const [margin, line] = [match?.[1] ?? "", match?.[2]?.trimEnd() ?? ""];
    if (line === "") {
      blanks++;
      continue;
    }
    if (open && margin.length > open.margin.length) {
      const indent = margin.slice(open.margin.length).replace(/^(?:\t|\s{1,2})/, "");
      open.text += "\n".repeat(blanks + 1) + indent + line;
      open.end = lines.lastIndex;
    } else if (NOT_A_NOTE.test(line)) {
      open = undefined;
    } else {
      const body = line.replace(BULLET, "");
      const stamp = SAVED.exec(body);
      const text = stamp ? body.slice(0, stamp.index).trimEnd() : body;
      open = { text, saved: stamp?.[1], start, end: lines.lastIndex, margin };
      notes.push(open);
    }
    blanks = 0;
  }
  return notes.filter(({ text }) => text !== "");
}

/** The text as it will read back from the file. */
export function tidy(text: string): string {
  const lines = text
    .toWellFormed()
    .replaceAll("\0", "")
    .split(/\r\n?|\n/);
  return lines
    .map((line) => line.trimEnd())
    .join("\n")
    .trim();
}

/** Lines after the first are indented, so no text can pass for a heading or for another note. */
export function render(text: string, eol: string, margin = ""): string {
  const [first, ...rest] = text.split("\n");
  const head = `${margin}- ${first} <!-- saved ${new Date().toISOString().slice(0, 10)} -->`;
  return [head, ...rest.map((line) => line && `${margin}  ${line}`)].join(eol) + eol;
}

/** Made from the text, so a person never has to write one, and an id for a note that has since changed misses. */
export function idOf(text: string): string {
  return sha256(text.normalize()).slice(0, 12);
}
