// Compares what was recorded with what happens now, and shows where they part.
import { structuredPatch } from "diff";
import { isMedia } from "../../core/blocks.ts";
import { canonical } from "../../core/json.ts";
import { clip } from "../../core/text.ts";
import { digest } from "../../platform/paths.ts";

const DATE = /(?<!\d)(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?/g;
const DAY_MS = 86_400_000;
const MOST_LINES = 60;
const LINE_CHARS = 300;

/** A result's block as text. Media is too large to show or keep, so its digest stands for it. */
export function blockText(block: { type: string; text?: string }): string {
  if (block.type === "text") return block.text ?? "";
  return isMedia(block as never) ? `[${block.type} ${digest(canonical(block))}]` : canonical(block);
}

/** A day either side allows for time zones, and for a run that passed midnight. */
function isDayOf(day: string | undefined, at: number): boolean {
  return Math.abs(Date.parse(day ?? "") - Math.floor(at / DAY_MS) * DAY_MS) <= DAY_MS;
}

/** Undefined if the texts are the same, but for dates and times that meant "now" on both occasions. */
export function diffOf(recorded: string, now: string, recordedAt: number): string | undefined {
  const dates = recorded.matchAll(DATE);
  const aligned = now.replace(DATE, (date, day: string) => {
    const [then = date, thatDay] = dates.next().value ?? [];
    return isDayOf(thatDay, recordedAt) && isDayOf(day, Date.now()) ? then : date;
  });
  if (aligned === recorded) return undefined;

  const patch = structuredPatch("", "", `${recorded}\n`, `${aligned}\n`, "", "", {
    context: 2,
    maxEditLength: 2000,
  });
  const column = firstDifference(recorded, aligned);
  const lines = patch
    ? patch.hunks.flatMap((hunk) => [`@@ line ${hunk.oldStart} @@`, ...hunk.lines])
    : ["@@ too much differs to show it all @@", `-${column.recorded}`, `+${column.now}`];
  // In long lines, the part to show is where they first differ.
  const from = column.at > LINE_CHARS / 2 ? column.at - 40 : 0;
  const shown = lines
    .slice(0, MOST_LINES)
    .map((line) =>
      from && /^[+-]/.test(line) && line.length > from ? `${line[0]}…${line.slice(from)}` : line,
    )
    .map((line) => clip(line, LINE_CHARS).toWellFormed());
  const more = lines.length > MOST_LINES ? [`… and ${lines.length - MOST_LINES} more lines`] : [];
  return ["--- recorded", "+++ now", ...shown, ...more].join("\n");
}

/** The first line that differs, from each text, and the column where it does. */
function firstDifference(a: string, b: string) {
  let at = 0;
  while (a[at] === b[at]) at++;
  const start = a.slice(0, at).lastIndexOf("\n") + 1;
  const line = (text: string) => text.slice(start).split("\n", 1)[0];
  return { at: at - start, recorded: line(a), now: line(b) };
}
