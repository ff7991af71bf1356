// What was typed in a project's earlier chats: one JSON string a line, readable by its owner only.
import { appendFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateDir, readTextIfThere, writePrivate } from "../../platform/files.ts";
import { projectStateDir } from "../../platform/paths.ts";

export const REMEMBERED = 500;
const LONGEST = 10_000;

const pathOf = (project: string) => join(projectStateDir(project), "chat-history.jsonl");

/** Newest first. */
export function readHistory(project: string): string[] {
  const lines = (readTextIfThere(pathOf(project)) ?? "").split("\n").filter(Boolean);
  const recent = lines.slice(-REMEMBERED);
  if (lines.length > 2 * REMEMBERED) writePrivate(pathOf(project), `${recent.join("\n")}\n`);
  return recent.reverse().flatMap((line) => {
    try {
      return String(JSON.parse(line));
    } catch {
      // A kill tore this line.
      return [];
    }
  });
}

export function addToHistory(project: string, message: string): void {
  if (message.length > LONGEST) return;
  makePrivateDir(dirname(pathOf(project)));
  appendFileSync(pathOf(project), `${JSON.stringify(message)}\n`, { mode: 0o600 });
}
