// A config's text and value, and the list of its mistakes, each with its line and column.

import { statSync } from "node:fs";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { clip, plural } from "../core/text.ts";
import { errorCode, readText } from "../platform/files.ts";

export type Path = readonly (string | number)[];

/** Takes a mistake. `onKey` points at the key rather than its value. */
export type Report = (at: Path, message: string, onKey?: boolean) => void;

export interface Document {
  text: string;
  value: unknown;
  report: Report;
  /** Throws every mistake reported so far, if there is any. */
  finish(): void;
}

interface Mistake {
  offset: number;
  message: string;
}

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_SHOWN = 50;

export function objectDocument(value: unknown): Document {
  const lines = new Set<string>();
  return {
    text: "",
    value,
    report: (at, message) => lines.add(labelled(at, message)),
    finish: () => refuse("The config", [...lines]),
  };
}

export function readDocument(file: string): Document {
  const text = readConfigText(file);
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  const mistakes = syntaxMistakes(text, errors);
  const finish = () => {
    mistakes.sort((a, b) => a.offset - b.offset);
    const lines = mistakes.map(({ offset, message }, index) =>
      index < MAX_SHOWN ? `${file}:${position(text, offset)}: ${message}` : String(index),
    );
    refuse(file, [...new Set(lines)]);
  };
  // Past a missing comma the tree is still right. Past anything else, more complaints would be guesses.
  if (errors.some(({ error }) => printParseErrorCode(error) !== "CommaExpected")) finish();
  if (tree) findDuplicates(tree, text, mistakes);
  return {
    text,
    value: tree && getNodeValue(tree),
    report: (at, message, onKey) =>
      mistakes.push({ offset: offsetOf(tree, at, onKey), message: labelled(at, message) }),
    finish,
  };
}

function readConfigText(file: string): string {
  try {
    if (statSync(file).size > MAX_BYTES) throw new Error("it is larger than 64 MB");
    const text = readText(file);
    if (text.includes("\0")) throw new Error("it is not UTF-8 text (UTF-16, perhaps). Save it as UTF-8");
    return text;
  } catch (cause) {
    const reasons: Record<string, string> = {
      ENOENT: `There is no config at ${file}. Run \`toolhelm init\` to make one, or name one with --config.`,
      EISDIR: `${file} is a folder. Name the config file in it.`,
    };
    const reason = reasons[errorCode(cause) ?? ""] ?? `Cannot read ${file}: ${messageOf(cause)}.`;
    throw new ToolhelmError("config", reason, { cause });
  }
}

function refuse(name: string, lines: string[]): void {
  if (lines.length === 0) return;
  const shown = lines.slice(0, MAX_SHOWN);
  if (lines.length > 1) shown.unshift(`${name} has ${plural(lines.length, "mistake")}:`);
  if (lines.length > MAX_SHOWN) shown.push(`… and ${lines.length - MAX_SHOWN} more.`);
  throw new ToolhelmError("config", shown.join("\n"));
}

/** `mcpServers.files.args[0]: message` */
export function labelled(at: Path, message: string): string {
  const steps = at.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\w$-]{1,80}$/.test(step) ? `.${step}` : `[${JSON.stringify(clip(step, 80))}]`;
  });
  return at.length === 0 ? message : `${steps.join("").replace(/^\./, "")}: ${message}`;
}

function position(text: string, offset: number): string {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return `${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}

/** Where `at` is written, or the nearest thing round it that is. */
function offsetOf(tree: Node | undefined, at: Path, onKey = false): number {
  let node = tree;
  for (const step of at) {
    const next =
      node?.type === "array"
        ? node.children?.[Number(step)]
        : node?.children?.findLast((property) => property.children?.[0]?.value === step)?.children?.[1];
    if (!next) break;
    node = next;
  }
  return (onKey && node?.parent?.type === "property" ? node.parent : node)?.offset ?? 0;
}

function findDuplicates(node: Node, text: string, mistakes: Mistake[]): void {
  const seen = new Map<string, number>();
  for (const child of node.children ?? []) {
    const key: string | undefined = child.type === "property" ? child.children?.[0]?.value : undefined;
    // "//" is how people write comments in plain JSON.
    if (key !== undefined && key !== "//") {
      const first = seen.get(key);
      if (first === undefined) seen.set(key, child.offset);
      else if (mistakes.length < MAX_SHOWN) {
        const message = `${JSON.stringify(clip(key, 80))} is also set at ${position(text, first)}. Keep one of them.`;
        mistakes.push({ offset: child.offset, message });
      }
    }
    findDuplicates(child, text, mistakes);
  }
}

const SYNTAX: Record<string, string> = {
  InvalidSymbol: 'This is not JSON. Keys and text go in "double quotes".',
  InvalidNumberFormat: "This is not a number.",
  UnexpectedEndOfNumber: "This number is not complete.",
  PropertyNameExpected: 'A key in "double quotes" belongs here.',
  ValueExpected: "A value belongs here.",
  ColonExpected: "A colon is missing before this.",
  CommaExpected: "A comma is missing before this.",
  CloseBraceExpected: "A closing } is missing.",
  CloseBracketExpected: "A closing ] is missing.",
  EndOfFileExpected: "The config has ended before this. Look for a missing { or a spare }.",
  UnexpectedEndOfComment: "This comment has no closing */.",
  UnexpectedEndOfString: "This text has no closing quote on its line. Write a line break as \\n.",
  InvalidUnicode: "\\u needs four hex digits. In a Windows path, write \\\\ or /.",
  InvalidEscapeCharacter: "This text has a lone backslash. In a Windows path, write \\\\ or /.",
  InvalidCharacter: "This text holds a tab or another control character. Write a tab as \\t.",
};

/** The first error of each line, since the rest follow from it. The text is never quoted: it may be a secret. */
function syntaxMistakes(text: string, errors: ParseError[]): Mistake[] {
  if (text.trim() === "") return [{ offset: 0, message: "The file is empty. The smallest config is {}." }];
  const firsts = errors.filter(
    ({ offset }, index) => index === 0 || /[\r\n]/.test(text.slice(errors[index - 1]?.offset, offset)),
  );
  return firsts.map(({ error, offset }) => {
    const found = text[offset] ?? "";
    let message = SYNTAX[printParseErrorCode(error)] ?? "This is not JSON.";
    if (/[“”‘’]/.test(found)) message = 'This is a curly quote. Use straight "double quotes".';
    if (found === "#") message = "Comments start with //, not #.";
    if (/[^\S \t\r\n]|\p{Cf}/u.test(found))
      message = "This is a no-break or invisible space. Use a plain one.";
    return { offset, message };
  });
}
