// Compares what was recorded with what happens now, and shows where they part.

import { structuredPatch } from "diff";
import { isMedia } from "../../core/blocks.ts";
import { canonical } from "../../core/json.ts";
import { clip } from "../../core/text.ts";
import { DAY_MS } from "../../platform/clock.ts";
import { digest } from "../../platform/paths.ts";

const DATE = /(?<!\d)(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?/g;
const HOUR_MS = 3_600_000;
const MOST_LINES = 60;
const LINE_CHARS = 300;

/** A result's block as text. Media is too large to show or keep, so its digest stands for it. */
export function blockText(block: { type: string; text?: string }): string {
  if (block.type === "text") return block.text ?? "";
  return isMedia(block as never) ? `[${block.type} ${digest(canonical(block))}]` : canonical(block);
}

/** Within the last hour, which a run may have taken, in UTC or in this machine's time. */
function isNow(date: string, day: string): boolean {
  const [now, zoned] = [Date.now(), date !== day && /(Z|[+-]\d\d:?\d\d)$/.test(date)];
  const [from, span] = date === day ? [`${day}T00:00`, DAY_MS] : [date.replace(" ", "T"), 0];
  return (zoned ? [from] : [from, `${from}Z`])
    .map(Date.parse)
    .some((at) => at <= now && at + span > now - HOUR_MS);
}

/** A day either side allows for another machine's time zone, and for a long suite. */
function isDayOf(day: string | undefined, at: number): boolean {
  return Math.abs(Date.parse(day ?? "") - Math.floor(at / DAY_MS) * DAY_MS) <= DAY_MS;
}

/** Undefined if the texts are the same, but for dates and times that meant "now" on both occasions. */
export function diffOf(recorded: string, now: string, recordedAt: number): string | undefined {
  const dates = recorded.matchAll(DATE);
  const aligned = now.replace(DATE, (date, day: string) => {
    const [then = date, thatDay] = dates.next().value ?? [];
    return isDayOf(thatDay, recordedAt) && isNow(date, day) ? then : date;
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
