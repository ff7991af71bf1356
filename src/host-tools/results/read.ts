// Pages and searches a result that is too large for the prompt. Offsets count characters from 0.
import { clip } from "../../core/text.ts";
import { withinTime } from "../../platform/time-limit.ts";
import { countNewlines, excerpt, head, markedHead } from "./bytes.ts";

export { preview } from "./preview.ts";

/** How much is shown on each side of a match in a long line, and of the match itself. */
const CONTEXT = 200;
const MAX_COUNTED = 10_000;
const MAX_PATTERN_LENGTH = 2000;
const LEAST_SEARCH_BYTES = 2000;
const SEARCH_MS = 1000;

type Span = [start: number, end: number];

export function readStored(
  text: string,
  request: { pattern?: string; offset?: number; length?: number },
  pageBytes: number,
): string {
  const asked = Math.trunc(request.offset ?? 0) || 0;
  const offset = asked < 0 ? Math.max(0, text.length + asked) : asked;
  if (offset >= text.length)
    return `[Nothing at offset ${offset}: the result has ${text.length} characters.]`;
  const start = characterStart(text, offset);
  const { pattern, length = Infinity } = request;
  const room = Math.min(Math.max(length, LEAST_SEARCH_BYTES), pageBytes);
  return (pattern ? search(text, pattern, start, room) : page(text, start, length, pageBytes)).toWellFormed();
}

function page(text: string, start: number, length: number, pageBytes: number): string {
  // A character that the length would split is given whole.
  const stop = start + length;
  const wanted = text.slice(start, characterStart(text, stop) < stop ? stop + 1 : stop);
  let body = head(wanted, pageBytes);
  const lineEnd = body.lastIndexOf("\n") + 1;
  if (body.length < wanted.length && lineEnd > body.length * 0.9) body = body.slice(0, lineEnd);
  const end = start + body.length;
  const next = end < text.length ? `Next: offset ${end}` : "This is the end";
  return `${excerpt(text, start, end)}\n[Characters ${start} to ${end} of ${text.length}. ${next}.]`;
}

function search(text: string, pattern: string, start: number, pageBytes: number): string {
  if (pattern.length > MAX_PATTERN_LENGTH)
    return `[A pattern may have ${MAX_PATTERN_LENGTH} characters at most.]`;
  let spans = tryPattern(text, pattern, start);
  let note = "";
  if (typeof spans === "string" || spans.length === 0) {
    if (typeof spans === "string") note = ` The pattern ${spans}, so it was taken as plain text.`;
    spans = tryPattern(text, pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), start);
  }
  if (typeof spans === "string") return `[The pattern ${spans}. Try a shorter one.]`;
  const after = start > 0 ? ` from offset ${start}` : "";
  if (spans.length === 0) return `[No match for ${JSON.stringify(clip(pattern, 100))}${after}.${note}]`;

  const rows: string[] = [];
  let [room, line, counted, shownTo] = [pageBytes, 1, 0, 0];
  let next = "";
  for (const span of spans) {
    if (span[1] <= shownTo && rows.length > 0) continue;
    const [from, to] = surroundings(text, span, shownTo);
    line += countNewlines(text, counted, from);
    counted = from;
    const row = `line ${line}, offset ${from}: ${excerpt(text, from, to).replace(/\r?\n?$/, "")}`;
    room -= Buffer.byteLength(row) + 1;
    if (room < 0 && rows.length > 0) {
      next = ` Next: the same pattern with offset ${span[0]}.`;
      break;
    }
    rows.push(markedHead(row, pageBytes));
    shownTo = to;
  }
  const capped = spans.length === MAX_COUNTED;
  if (capped) next ||= ` Next: the same pattern with offset ${shownTo}.`;
  const count = `${spans.length}${capped ? " or more" : ""} ${spans.length === 1 ? "match" : "matches"}`;
  return `${rows.join("\n")}\n[${count}${after}.${note}${next}]`;
}

/** Where the pattern matches, or why it cannot be used. */
function tryPattern(text: string, pattern: string, start: number): Span[] | string {
  const find = () => {
    // Models often write Python's flag. Case is ignored anyway.
    const regex = new RegExp(pattern.replace(/^\(\?i\)/, ""), /\\[pP]\{/.test(pattern) ? "gimu" : "gim");
    regex.lastIndex = start;
    const spans: Span[] = [];
    for (const { index, 0: match } of text.matchAll(regex)) {
      if (spans.push([index, index + match.length]) === MAX_COUNTED) break;
    }
    return spans;
  };
  try {
    return withinTime(SEARCH_MS, find) ?? "took too long";
  } catch {
    return "is not a usable regular expression";
  }
}

/** The match's line, or as much of a long line as is near the match and has not been shown. */
function surroundings(text: string, [start, end]: Span, shownTo: number): Span {
  const before = text.slice(Math.min(start, Math.max(shownTo, start - CONTEXT)), start);
  const matchEnd = Math.min(end, start + 5 * CONTEXT);
  const [after = ""] = text.slice(matchEnd, matchEnd + CONTEXT).split("\n", 1);
  const from = start - before.length + before.lastIndexOf("\n") + 1;
  return [characterStart(text, from), characterStart(text, matchEnd + after.length)];
}

function characterStart(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}
