// Ranks notes by BM25. It scans them, because building an index would cost a run more than all its recalls.
import { stemmer } from "stemmer";
import type { Note } from "./format.ts";

const MAX_TERMS = 32;
const [K1, B] = [1.2, 0.75];
// How much "postgresql" counts in a search for "postgres".
const PREFIX_WEIGHT = 0.4;
const FILLER = new Set(
  "a an and are as at be by did do does for from how i in is it me my of on or s that the this to was we what when where which who why with you".split(
    " ",
  ),
);
// Thai, Japanese and Chinese put no spaces between words.
const UNSPACED = /[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+/g;
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const LETTER = /[\p{L}\p{N}\p{M}]/u;

/** Without letter case or accents. */
function fold(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

const foldedTexts = new WeakMap<Note[], string[]>();

/** The notes that match, best first, and of equals the later in the file. */
export function rank(notes: Note[], query: string): Note[] {
  // One pass over all the text is several times quicker than one for each note. No note holds a NUL.
  const texts = foldedTexts.get(notes) ?? fold(notes.map(({ text }) => text).join("\0")).split("\0");
  foldedTexts.set(notes, texts);
  const averageLength = texts.reduce((sum, text) => sum + text.length, 0) / texts.length;
  const scores = new Map<number, number>();
  for (const count of counters(fold(query))) {
    const holders: { index: number; weight: number }[] = [];
    texts.forEach((text, index) => {
      const times = count(text);
      if (times === 0) return;
      const bulk = 1 - B + (B * text.length) / averageLength;
      holders.push({ index, weight: (times * (K1 + 1)) / (times + K1 * bulk) });
    });
    const rarity = Math.log(1 + (notes.length - holders.length + 0.5) / (holders.length + 0.5));
    for (const { index, weight } of holders) scores.set(index, (scores.get(index) ?? 0) + rarity * weight);
  }
  return [...scores].sort((a, b) => b[1] - a[1] || b[0] - a[0]).map((entry) => notes[entry[0]] as Note);
}

/** For each term of the query, a function that says how often a text holds it. */
function counters(query: string): ((text: string) => number)[] {
  const words = [...new Set(query.replace(UNSPACED, " ").match(WORD))];
  const pieces = new Set((query.match(UNSPACED) ?? []).flatMap(pairsOf));
  // A query of nothing but signs, such as an emoji, is looked for as it is.
  if (words.length === 0 && pieces.size === 0) pieces.add(query.trim());
  const telling = words.filter((word) => !FILLER.has(word));
  return [
    ...(telling.length > 0 ? telling : words).slice(0, MAX_TERMS).map(wordCounter),
    ...[...pieces].slice(0, MAX_TERMS).map((piece) => (text: string) => Number(text.includes(piece))),
  ];
}

function pairsOf(run: string): string[] {
  return Array.from({ length: Math.max(1, run.length - 1) }, (_, at) => run.slice(at, at + 2));
}

function wordCounter(word: string): (text: string) => number {
  const stem = stemmer(word);
  // What the forms of the word start with: "policy" and "policies" have the stem "polici".
  let shared = 1;
  while (shared < stem.length && stem[shared] === word[shared]) shared++;
  const start = word.slice(0, shared > 3 && /[iye]/.test(word.charAt(shared - 1)) ? shared - 1 : shared);
  const takesPrefix = word.length > 2 && !/\d$/.test(word);
  const weights = new Map<string, number>();
  const weigh = (found: string) => {
    if (stemmer(found) === stem) return 1;
    return takesPrefix && found.startsWith(word) ? PREFIX_WEIGHT : 0;
  };
  return (text) => {
    let times = 0;
    for (let at = text.indexOf(start), end = 0; at >= 0; at = text.indexOf(start, end)) {
      for (end = at + start.length; isLetter(text, end); ) end++;
      if (isLetter(text, at - 1)) continue;
      const found = text.slice(at, end);
      if (!weights.has(found)) weights.set(found, weigh(found));
      times += weights.get(found) ?? 0;
    }
    return times;
  };
}

function isLetter(text: string, at: number): boolean {
  if (at < 0 || at >= text.length) return false;
  const code = text.charCodeAt(at);
  if (code < 128) return (code >= 97 && code <= 122) || (code >= 48 && code <= 57);
  return LETTER.test(text.charAt(at)) && text.charAt(at).search(UNSPACED) < 0;
}
