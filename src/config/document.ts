// A config's text and value, and the list of its mistakes, each with its line and column.

import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { findNodeAtLocation, getNodeValue, type Node, type ParseError, parseTree, visit } from "jsonc-parser";
import { parse as parseToml, TomlError } from "smol-toml";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { clip, firstLine, plural } from "../core/text.ts";
import { DEFAULT_CONFIG, isToml, PROJECT_FILES } from "./dialects/hosts.ts";
import { checkKeys, onlyCommasMissing, pasteHint, position, syntaxMistakes } from "./syntax.ts";

export type Path = readonly (string | number)[];

/** Takes a mistake. `onKey` points at the key rather than its value. */
export type Report = (at: Path, message: string, onKey?: boolean) => void;

export interface Document {
  text: string;
  value: unknown;
  comments: string;
  /** The value at `at` with each number as the text that spells it, where the parser tells. */
  asWritten?(at: Path): unknown;
  report: Report;
  /** Throws every mistake reported so far, if there is any. */
  finish(): void;
}

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_DEPTH = 100;
const MAX_SHOWN = 50;

/** `file` is one whose parser gives no positions. */
export function objectDocument(value: unknown, file?: string): Document {
  const lines = new Set<string>();
  return {
    text: "",
    value,
    comments: "",
    report: (at, message) => lines.add((file ? `${file}: ` : "") + labelled(at, message)),
    finish: () => refuse(file ?? "The config", [...lines], lines.size),
  };
}

export function readDocument(file: string): Document {
  if (!existsSync(file)) {
    const other = PROJECT_FILES.find((name) => existsSync(name));
    const fix = other
      ? `Run \`toolhelm init --from ${other}\` to make one, or name that file with --config.`
      : "Run `toolhelm init` to make one, or name one with --config.";
    throw new ToolhelmError("config", `There is no config at ${file}. ${fix}`);
  }
  const inside = join(file, DEFAULT_CONFIG);
  if (existsSync(inside))
    throw new ToolhelmError("config", `${file} is a folder. Name the config in it: ${inside}`);
  const text = readUserFile(file);
  if (isToml(file)) return tomlDocument(file, text.replace(/\r\n?/g, "\n"));
  const errors: ParseError[] = [];
  const comments: string[] = [];
  const tree = parse(file, text, errors, comments);
  const mistakes = syntaxMistakes(text, errors);
  const finish = () => {
    const first = mistakes.slice(0, MAX_SHOWN).sort((a, b) => a.offset - b.offset);
    refuse(
      file,
      first.map(({ offset, message }) => `${file}:${position(text, offset)}: ${message}`),
      mistakes.length,
    );
  };
  // Past a missing comma the tree is still right. Past anything else, more complaints would be guesses.
  if (!onlyCommasMissing(errors)) finish();
  if (tree)
    checkKeys(tree, mistakes, ({ offset, length }) => comments.push(text.slice(offset, offset + length)));
  return {
    text,
    value: tree && getNodeValue(tree),
    comments: comments.join("\n"),
    asWritten(at) {
      const spelled = (node: Node): Node =>
        node.type === "number"
          ? { ...node, value: text.slice(node.offset, node.offset + node.length) }
          : { ...node, children: node.children?.map(spelled) };
      const node = tree && findNodeAtLocation(tree, [...at]);
      return node && getNodeValue(spelled(node));
    },
    report(at, message, onKey) {
      const offset = mistakes.length < MAX_SHOWN ? offsetOf(tree, at, onKey) : 0;
      mistakes.push({ offset, message: labelled(at, message) });
    },
    finish,
  };
}

function tomlDocument(file: string, text: string): Document {
  try {
    const value = parseToml(text, { integersAsBigInt: "asNeeded", maxDepth: MAX_DEPTH });
    return { ...objectDocument(value, file), text, comments: text.match(/(?<!\S)#.*/g)?.join("\n") ?? "" };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const { line, column } = error;
    const found = text.split("\n")[line - 1]?.[column - 1] ?? "";
    // The rest of its message quotes the text, which may be a secret.
    const message = pasteHint(found) ?? `${firstLine(error.message)}.`;
    throw new ToolhelmError("config", `${file}:${line}:${column}: ${message}`);
  }
}

/** The text of a config, a .env or a file that one of them names. */
export function readUserFile(file: string): string {
  try {
    const stats = statSync(file);
    if (stats.isDirectory() || stats.isCharacterDevice()) throw new Error("it is not a file");
    if (stats.size > MAX_BYTES) throw new Error("it is larger than 64 MB");
    const bytes = readFileSync(file);
    if (!isUtf8(bytes) || bytes.includes(0)) throw new Error("it is not UTF-8 text. Save it as UTF-8");
    return new TextDecoder().decode(bytes);
  } catch (cause) {
    throw new ToolhelmError("config", `Cannot read ${file}: ${messageOf(cause)}.`, { cause });
  }
}

function parse(file: string, text: string, errors: ParseError[], comments: string[]): Node | undefined {
  // The parser and everything after it recurse.
  let depth = 0;
  const open = () => {
    if (++depth > MAX_DEPTH)
      throw new ToolhelmError("config", `${file} is nested more than ${MAX_DEPTH} deep.`);
  };
  const close = () => void depth--;
  const onComment = (offset: number, length: number) =>
    void comments.push(text.slice(offset, offset + length));
  visit(text, { onObjectBegin: open, onArrayBegin: open, onObjectEnd: close, onArrayEnd: close, onComment });
  return parseTree(text, errors, { allowTrailingComma: true });
}

function refuse(name: string, lines: string[], count: number): void {
  if (count === 0) return;
  const shown = lines.slice(0, MAX_SHOWN);
  if (count > 1) shown.unshift(`${name} has ${plural(count, "mistake")}:`);
  if (count > MAX_SHOWN) shown.push(`… and ${count - MAX_SHOWN} more.`);
  throw new ToolhelmError("config", shown.join("\n"));
}

export function labelled(at: Path, message: string): string {
  return at.length === 0 ? message : `${nameOf(at)}: ${message}`;
}

/** `mcpServers.files.args[0]` */
export function nameOf(at: Path): string {
  const steps = at.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    return /^[\w$-]{1,80}$/.test(step) ? `.${step}` : `[${JSON.stringify(clip(step, 80))}]`;
  });
  return steps.join("").replace(/^\./, "");
}

/** Where `at` is written, or the nearest thing round it that is. */
function offsetOf(tree: Node | undefined, at: Path, onKey = false): number {
  let node = tree;
  for (const step of at) {
    const next: Node | undefined =
      node?.type === "array"
        ? node.children?.[Number(step)]
        : node?.children?.findLast((property) => property.children?.[0]?.value === step)?.children?.[1];
    if (!next) break;
    node = next;
  }
  return (onKey && node?.parent?.type === "property" ? node.parent : node)?.offset ?? 0;
}
