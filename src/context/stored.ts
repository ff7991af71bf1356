// What the model sees of a result that is too large for the prompt.
import { clip } from "../core/text.ts";

export function preview(id: string, text: string): string {
  return `Stored as ${id} (${text.length} characters). read_result pages or searches it.\n${clip(text, 1500)}`;
}

export function readStored(
  text: string,
  { pattern, offset = 0 }: { pattern?: string; offset?: number },
): string {
  const start = pattern ? Math.max(0, text.indexOf(pattern, offset)) : offset;
  return `${text.slice(start, start + 7000).toWellFormed()}\n[Next: offset ${start + 7000}]`;
}
