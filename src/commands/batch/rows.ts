// The rows of a JSONL or CSV file, each with the line that it starts on.

import { messageOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import { type Columns, columnName, type Row } from "./columns.ts";
import { linesOf } from "./lines.ts";

/** As far down as a header is looked for. */
const HEAD_LINES = 50;
/** Blank, a comment, or the fence around text that was pasted from a chat. */
const NO_ROW = /^\s*(#|\/\/|```|$)/;

/** The file is read once, so it may be a pipe. */
export async function* rowsOf(path: string, columns: Columns): AsyncGenerator<Row> {
  const rest = linesOf(path);
  const head: string[] = [];
  for (let filled = 0; filled < HEAD_LINES; ) {
    const next = await rest.next();
    if (next.done) break;
    head.push(next.value);
    if (!NO_ROW.test(next.value)) filled++;
  }
  async function* lines() {
    yield* head;
    yield* rest;
  }
  const first = head.find((line) => !NO_ROW.test(line));
  if (first === undefined) return;
  const json = /^\s*(\{|\[\s*(\{|$))/.test(first) || /\.(jsonl?|ndjson)$/i.test(path);
  yield* json ? jsonRows(lines(), columns) : (await import("./csv.ts")).csvRows(head, lines(), columns);
}

async function* jsonRows(lines: AsyncIterable<string>, { needed, id }: Columns): AsyncGenerator<Row> {
  let line = 0;
  for await (const text of lines) {
    line++;
    if (NO_ROW.test(text)) continue;
    if (/^\s*(\[\s*(\{|$)|\{\s*$)/.test(text)) {
      const fix = /^\s*\[/.test(text) ? "jq -c '.[]'" : "jq -c .";
      yield { line, problem: `JSONL has one whole object on each line. \`${fix}\` converts this file.` };
      return;
    }
    let value: unknown;
    try {
      value = parseExact(text.trim());
    } catch (error) {
      yield { line, problem: `it is not JSON (${messageOf(error)}).` };
      continue;
    }
    if (!isObject(value)) {
      yield { line, problem: 'it is not an object, such as {"id": "a", "task": "Say hello"}.' };
      continue;
    }
    const entries = Object.entries(value).map(([key, cell]) => [columnName(key), cell] as const);
    const twice = [...needed, id].find((name) => entries.filter(([key]) => key === name).length > 1);
    yield twice
      ? { line, problem: `it has "${twice}" twice. Rename one.` }
      : { line, cells: new Map(entries) };
  }
}
