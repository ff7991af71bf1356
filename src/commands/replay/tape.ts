// A journal to play, from the store or from a file.
import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { ToolhelmError } from "../../core/errors.ts";
import type { Fact } from "../../core/facts.ts";
import { readText } from "../../platform/files.ts";
import type { Tape } from "../../runtime/replay/player.ts";
import { FileStore } from "../../store/file-store.ts";
import { parseFact, type Store } from "../../store/store.ts";
import { storedText } from "../../store/stored-text.ts";

export async function storedTape(store: Store, id: string): Promise<Tape> {
  const facts: Fact[] = [];
  for await (const fact of store.read(id)) facts.push(fact);
  return { header: facts[0] as Tape["header"], facts, getResult: (key) => storedText(store, id, key) };
}

export function fileTape(path: string): Tape {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new ToolhelmError(
      "usage",
      `There is no journal file at ${path}. Give a file, a run's id or "last".`,
    );
  const lines = readText(path).split("\n");
  if (!/"type":\s*"run"/.test(lines.find((line) => line.trim()) ?? ""))
    throw new ToolhelmError(
      "usage",
      `${path} is not a run's journal. To play an eval's recordings, use \`toolhelm eval SUITE --replay\`.`,
    );
  // A kill may have torn the last line. An editor may only have dropped its line end.
  if (!isJson(lines.at(-1) ?? "")) lines.pop();
  const facts = lines.filter((line) => line.trim()).map((line, n) => parseFact(line, path, n));
  const [header] = facts;
  if (header?.type !== "run") throw new ToolhelmError("usage", `${path} is not a journal: it holds no run.`);
  const beside = new FileStore(dirname(path));
  const name = /^([\w-]{1,120})\.jsonl$/.exec(basename(path))?.[1] ?? header.id;
  const getResult = async (key: string) =>
    (await storedText(beside, name, key)) ?? storedText(beside, header.id, key);
  return { header, facts, getResult };
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
