// Small text helpers that several parts share.
import { distance } from "fastest-levenshtein";

/** At most `max` UTF-16 units, ending in an ellipsis if cut, and never cut through a character. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  return `${text.slice(0, max - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function firstLine(text: string, max = 200): string {
  return clip(text.trimStart().split(/\r?\n/, 1)[0] ?? "", max);
}

/** Without the Markdown fence that a model puts around a whole answer in JSON. */
export function unfenced(text: string): string {
  return /^```(?:json)?[ \t]*\r?\n([\s\S]*)\n```$/i.exec(text.trim())?.[1] ?? text;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** `*` matches any characters. No regular expression, so no pattern can take exponential time. */
export function matchesGlob(pattern: string, text: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return pattern === text;
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const part of middle) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.length - at >= last.length && text.endsWith(last);
}

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const wanted = word.slice(0, 200).toLowerCase();
  let best: string | undefined;
  let least = Math.max(2, Math.floor(wanted.length / 3)) + 1;
  for (const candidate of candidates) {
    const name = candidate.toLowerCase();
    const edits = distance(wanted, name);
    // A name given without its prefix or suffix is as near as a typing slip.
    const gap = wanted.length > 2 && name.includes(wanted) ? Math.min(edits, 2 + edits / 1000) : edits;
    if (gap < least) [best, least] = [candidate, gap];
  }
  return best;
}

/** A sentence to append to an error, or nothing. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const near = nearest(word, candidates);
  return near === undefined ? "" : ` Did you mean "${near}"?`;
}

/** How people name a tool. */
export function realName({ server, tool }: { server: string; tool: string }): string {
  return `${server}.${tool}`;
}
