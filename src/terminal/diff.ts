// The diff in an approval, as lines that are safe to print.
import { clip, plural } from "../core/text.ts";
import { revealed } from "./print.ts";

const SHOWN_LINES = 40;
const SHOWN_CHARACTERS = 500;

export function describeDiff(diff: string | undefined, whole: boolean): string[] {
  if (diff === undefined) return [];
  const lines = diff.split("\n");
  const shown = whole ? lines : lines.slice(0, SHOWN_LINES).map((line) => clip(line, SHOWN_CHARACTERS));
  const more = lines.length - shown.length;
  return [
    "It would change:",
    ...shown.map((line) => `  │ ${revealed(line)}`),
    ...(more > 0 ? [`  (cut: ${plural(more, "more line")})`] : []),
  ];
}
