// What the model sees in place of a result that is too large for the prompt.
import { parseJson } from "../../bridge/foreign-json.ts";
import { isContainer, isObject, rounded } from "../../core/json.ts";
import { clip, plural } from "../../core/text.ts";
import type { Sizes } from "../sizes.ts";
import { countNewlines, excerpt, head, MARK_BYTES, markedHead, tail } from "./bytes.ts";

const SHAPE_BYTES = 600;
const MAX_KEYS = 25;
const ITEMS_SAMPLED = 50;

export function preview(id: string, text: string, { previewBytes, readBytes, codeMode }: Sizes): string {
  const calls = Math.ceil(Buffer.byteLength(text) / readBytes);
  const how =
    calls > 1
      ? `with length ${readBytes} gives it in about ${calls} calls`
      : `with length ${text.length} gives all of it`;
  const lines = countNewlines(text.trimEnd()) + 1;
  const opening = [
    `Stored result ${id}: ${text.length} characters, ${plural(lines, "line")}.`,
    `This is only a part. read_result ${how}, and with a pattern searches it; ${codeMode ? `readResult("${id}") reads it in run_code; ` : ""}the string {{result:${id}}} as a whole argument value passes it to a tool.`,
    markedHead(shapeOf(text) ?? "", SHAPE_BYTES),
  ]
    .filter(Boolean)
    .join("\n");
  // A small model heeds only what it read last, and otherwise takes the sample for the whole.
  const closing = codeMode
    ? ""
    : `\n[Most of it is not shown. To find something in it, call read_result with id "${id}" and a word as pattern.]`;
  const room = Math.max(
    300,
    previewBytes - Buffer.byteLength(opening + closing) - "\nStart:\n\nEnd:\n".length - 2 * MARK_BYTES,
  );
  const start = head(text, Math.floor(room * 0.7));
  const end = tail(text.slice(start.length), Math.floor(room * 0.3));
  // Whole lines read better, unless most of the sample would go.
  const [lastBreak, firstBreak] = [start.lastIndexOf("\n"), end.indexOf("\n")];
  const first = excerpt(text, 0, lastBreak > start.length / 2 ? lastBreak : start.length);
  const lastStart = text.length - end.length + (firstBreak < end.length / 2 ? firstBreak + 1 : 0);
  const last = excerpt(text, lastStart, text.length);
  return `${opening}\nStart:\n${first}${last ? `\nEnd:\n${last}` : ""}${closing}`.toWellFormed();
}

function shapeOf(text: string): string | undefined {
  const value = parseJson(text);
  if (isContainer(value)) return `JSON: ${outline(value)}`;
  const rows = text
    .slice(0, 20_000)
    .split(/\r?\n/)
    .filter((row) => row.trim())
    .slice(0, 4);
  const [header = "", ...below] = rows;
  if (below.length < 2) return undefined;
  const records = rows.slice(0, 2).map((row) => parseJson(row));
  if (records.every(isObject)) return `JSON lines, each like ${outline(records[0])}`;
  for (const separator of ["\t", ",", ";", "|"]) {
    const width = (row: string) => row.replace(/"[^"]*"/g, "").split(separator).length;
    if (width(header) > 1 && below.every((row) => width(row) === width(header))) {
      return `A table of ${width(header)} columns. Its first row: ${header.trim()}`;
    }
  }
  return undefined;
}

/** The deepest outline that fits. */
function outline(value: unknown): string {
  const fitting = [4, 3, 2]
    .map((depth) => sketch(value, depth))
    .find((it) => Buffer.byteLength(it) < SHAPE_BYTES - 30);
  return fitting ?? sketch(value, 1);
}

function sketch(value: unknown, depth: number): string {
  if (Array.isArray(value)) {
    if (value.length === 0 || depth === 0) return `[${plural(value.length, "item")}]`;
    return `[${plural(value.length, "item")} like ${sketch(typicalItem(value), depth - (isObject(value[0]) ? 0 : 1))}]`;
  }
  if (typeof value === "string" && value.length > 1000) return `string(${value.length})`;
  if (!isObject(value)) return value === null ? "null" : typeof rounded(value);
  const keys = Object.keys(value);
  if (depth === 0) return `{${plural(keys.length, "key")}}`;
  // So many keys are ids, not fields, and two show the pattern.
  const shown = keys.slice(0, keys.length > 4 * MAX_KEYS ? 2 : MAX_KEYS);
  const fields = shown.map((key) => `${clip(key, 40)}: ${sketch(value[key], depth - 1)}`);
  if (keys.length > shown.length) fields.push(`and ${keys.length - shown.length} more keys`);
  return `{${fields.join(", ")}}`;
}

/** The record with the most fields, as the first may lack some. */
function typicalItem(items: unknown[]): unknown {
  const size = (item: unknown) => (isObject(item) ? Object.keys(item).length : 0);
  if (!isObject(items[0])) return items[0];
  return items.slice(0, ITEMS_SAMPLED).reduce((best, item) => (size(item) > size(best) ? item : best));
}
