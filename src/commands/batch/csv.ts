// Reads CSV as spreadsheets save it: any usual separator, titles above the header, and empty rows.
import { pipeline, Readable } from "node:stream";
import { type CsvError, type Info, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { clip, didYouMean } from "../../core/text.ts";
import { type Columns, columnName, type Row } from "./columns.ts";
import { LONGEST_ROW } from "./lines.ts";

const SEPARATORS = [",", ";", "\t", "|"];
const FORMAT = { record_delimiter: "\n", relax_column_count: true, relax_quotes: true, trim: true };

interface Header {
  line: number;
  delimiter: string;
  cells: string[];
  missing: string[];
}

export async function* csvRows(
  head: string[],
  lines: AsyncIterable<string>,
  columns: Columns,
): AsyncGenerator<Row> {
  const { line: headerLine, delimiter, cells, missing } = findHeader(head, columns);
  const names = cells.map(columnName);
  const twice = [...columns.needed, columns.id].find(
    (name) => names.indexOf(name) !== names.lastIndexOf(name),
  );
  if (missing[0] !== undefined || twice) {
    const found = clip(cells.map((cell) => `"${cell}"`).join(", "), 300);
    const problem = twice
      ? `two columns are named "${twice}". Rename one.`
      : `there is no column "${missing[0]}", only ${found}.${didYouMean(missing[0] ?? "", cells)} Name the columns to use with --task, as in --task "Summarise {{${clip(cells.at(-1) ?? "", 40)}}}".`;
    yield { line: headerLine, problem };
    return;
  }

  async function* body() {
    let line = 0;
    for await (const text of lines) if (++line > headerLine) yield `${text}\n`;
  }
  // The parser runs ahead, and drops the rows that it holds when it fails.
  let parsedLines = 0;
  const parser = parse({
    ...FORMAT,
    delimiter,
    info: true,
    max_record_size: LONGEST_ROW,
    on_record(record, { lines }) {
      parsedLines = lines;
      return record;
    },
  });
  const records: AsyncIterable<{ record: string[]; info: Info }> = pipeline(
    Readable.from(body()),
    parser,
    () => {},
  );
  const width = names.findLastIndex(Boolean) + 1;
  let next = headerLine + 1;
  let last: { line: number; record: string[] } | undefined;
  try {
    for await (const { record, info } of records) {
      const line = next;
      next = headerLine + info.lines + 1;
      // Files that were joined repeat their header.
      const repeated = names.every((name, i) => name === columnName(record[i] ?? ""));
      if (repeated || record.every((cell) => !cell.trim())) continue;
      last = { line, record };
      if (record.slice(width).some(Boolean)) {
        const problem = `it has more cells than the header's ${width}. Put double quotes around a cell that holds ${JSON.stringify(delimiter)}.`;
        yield { line, problem };
      } else if (record.length === 1 && width > 1 && /^(#|```)/.test(record[0] ?? "")) continue;
      else yield { line, cells: new Map(names.map((name, i) => [name, record[i]])) };
    }
    if (last && isTotal(last.record)) {
      const problem = "it looks like a spreadsheet's total. Delete it or, if it is a task, move it up a row.";
      yield { line: last.line, problem };
    }
  } catch (error) {
    if (!(error as CsvError).code?.startsWith("CSV_")) throw error;
    const problem =
      'a cell that opens with a double quote does not end with one. Inside a cell, write it as "".';
    yield { line: headerLine + parsedLines + 1, problem };
  }
}

/** The first line that names every column needed, or failing that the likeliest try at one. */
function findHeader(head: string[], { needed }: Columns): Header {
  const declared = /^"?sep=(.)"?/i.exec(head[0] ?? "")?.[1];
  let best: Header = { line: 1, delimiter: ",", cells: [], missing: needed };
  for (const [i, text] of head.entries()) {
    if (i === 0 && declared) continue;
    for (const delimiter of declared ? [declared] : SEPARATORS) {
      const [cells = []] = parseAll(text, { ...FORMAT, delimiter, skip_records_with_error: true });
      const missing = needed.filter((name) => !cells.some((cell) => columnName(cell) === name));
      const gain = best.missing.length - missing.length || filled(cells) - filled(best.cells);
      // A later line must be clearly better, or a row with a stray separator would pass for the header.
      const wider = best.line === i + 1 || filled(best.cells) < 2 || missing.length < best.missing.length;
      if (gain > 0 && wider) best = { line: i + 1, delimiter, cells, missing };
    }
    if (best.missing.length === 0) break;
  }
  return best;
}

/** The word, and after it only figures. */
function isTotal(record: string[]): boolean {
  const [label = "", ...figures] = record.filter(Boolean);
  const isFigure = (cell: string) => /\d/.test(cell) && !/\p{L}/u.test(cell);
  return /^((grand )?totals?|sum):?$/i.test(label) && figures.length > 0 && figures.every(isFigure);
}

function filled(cells: string[]): number {
  return cells.filter(Boolean).length;
}
