// Turns rows into tasks, and names every bad row before anything is spent.

import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { isContainer, stringifyExact } from "../../core/json.ts";
import { clip, didYouMean, plural } from "../../core/text.ts";
import { readText } from "../../platform/files.ts";
import { columnName } from "./columns.ts";
import { rowsOf } from "./rows.ts";

export interface Task {
  id: string | number;
  line: number;
  text: string;
}

export interface TaskOptions {
  task?: string;
  taskFile?: string;
  id?: string;
}

const PLACEHOLDER = /\{\{([^{}]+)\}\}/g;
const MOST_PROBLEMS = 10;

class BadRow extends Error {}

/** Throws at its end if any row was bad, so nothing that it gives may be run before then. */
export async function* tasksOf(path: string, options: TaskOptions): AsyncGenerator<Task> {
  const template = templateOf(options);
  const used = [...template.matchAll(PLACEHOLDER)].map(([, name = ""]) => columnName(name));
  const id = columnName(options.id ?? "id");
  const needed = options.id ? [...used, id] : used;
  const lineOf = new Map<string, number>();
  const problems: string[] = [];
  let [count, bad] = [0, 0];
  let named: boolean | undefined;

  for await (const row of rowsOf(path, { needed, id })) {
    count++;
    try {
      if ("problem" in row) throw new BadRow(row.problem);
      const { cells, line } = row;
      named ??= options.id !== undefined || cells.has(id);
      if (!named && cells.has(id)) throw new BadRow(`it has an "${id}", and the first row has none.`);
      const text = template.replace(PLACEHOLDER, (_, name) => cellText(cells, columnName(name)));
      if (used.every((name) => !cellText(cells, name).trim())) throw new BadRow(`"${used[0]}" is empty.`);
      const rowId = named ? idOf(cells, id) : count;
      const earlier = lineOf.get(String(rowId));
      if (earlier) throw new BadRow(`line ${earlier} has the same ${id}, "${clip(String(rowId), 80)}".`);
      if (named) lineOf.set(String(rowId), line);
      yield { id: rowId, line, text: text.trim() };
    } catch (error) {
      if (!(error instanceof BadRow)) throw error;
      if (++bad <= MOST_PROBLEMS) problems.push(`${path}, line ${row.line}: ${error.message}`);
    }
  }
  if (bad > MOST_PROBLEMS) problems.push(`And ${plural(bad - MOST_PROBLEMS, "more bad row")}.`);
  if (bad > 0) throw new ToolhelmError("usage", [...problems, "Nothing was run."].join("\n"));
  if (count === 0) {
    throw new ToolhelmError(
      "usage",
      `${path} has no rows. Write one such as {"id": "a", "task": "Say hello"}.`,
    );
  }
}

function templateOf({ task, taskFile }: TaskOptions): string {
  if (task !== undefined && taskFile !== undefined)
    throw new ToolhelmError("usage", "Give --task or --task-file, not both.");
  let template = task ?? "{{task}}";
  try {
    if (taskFile !== undefined) template = readText(taskFile).replaceAll("\r\n", "\n");
  } catch (error) {
    throw new ToolhelmError("usage", `Cannot read --task-file ${taskFile} (${messageOf(error)}).`);
  }
  if (template.search(PLACEHOLDER) >= 0) return template;
  throw new ToolhelmError(
    "usage",
    'The template names no column, so every row would be the same task. Put a column in double braces: "Summarise {{title}}".',
  );
}

function cellText(cells: Map<string, unknown>, name: string): string {
  const cell = cells.get(name);
  if (cell === undefined) {
    const others = [...cells.keys()].filter((key) => key !== name);
    const hint = name === "task" && !cells.has(name) ? " --task builds one from other columns." : "";
    throw new BadRow(`it has no "${name}".${cells.has(name) ? "" : didYouMean(name, others)}${hint}`);
  }
  if (typeof cell === "string") return cell;
  return cell === null ? "" : stringifyExact(cell);
}

function idOf(cells: Map<string, unknown>, name: string): string | number {
  const [cell, text] = [cells.get(name), cellText(cells, name).trim()];
  if (!text) throw new BadRow(`"${name}" is empty.`);
  if (isContainer(cell)) throw new BadRow(`"${name}" must be text or a number.`);
  return typeof cell === "number" ? cell : text;
}
