// Ranks notes by BM25. It scans them, because building an index would cost a run more than all its recalls.
import { stemmer } from "stemmer";
import { bm25 } from "toolhelm/server";
import type { Note } from "./format.ts";

const MAX_TERMS = 32;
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

// Accents, accented letters, and wide or joined forms. Normalizing only these spares copies of all the text.
const DECORATED = /[\xa0-\u03ff\u0439\u0451\u1e00-\u218f\ufb00-\uffef]/g;
const plainForms = new Map<string, string>();

/** Without letter case or accents. */
function fold(text: string): string {
  return text.toLowerCase().replace(DECORATED, (character) => {
    const plain =
      plainForms.get(character) ??
      character
        .normalize("NFKD")
        .replace(/[\u0300-\u036f]/g, "")
        .toLowerCase();
    plainForms.set(character, plain);
    return plain;
  });
}

/** All the notes as one text, which is several times quicker to fold and to scan than each by itself. */
interface Corpus {
  text: string;
  /** Where each note starts, and then where the text ends. */
  starts: number[];
}

/** Reports each place where a term occurs, in order, with how much it counts. */
type Finder = (text: string, report: (at: number, weight: number) => void) => void;

const corpora = new WeakMap<Note[], Corpus>();

function corpusOf(notes: Note[]): Corpus {
  // No note holds a NUL.
  const text = fold(`${notes.map((note) => note.text).join("\0")}\0`);
  const starts = [0];
  for (let at = text.indexOf("\0"); at >= 0; at = text.indexOf("\0", at + 1)) starts.push(at + 1);
  return { text, starts };
}

/** The notes that match, best first, and of equals the later in the file. */
export function rank(notes: Note[], query: string): Note[] {
  const corpus = corpora.get(notes) ?? corpusOf(notes);
  corpora.set(notes, corpus);
  const startOf = (index: number) => corpus.starts[index] ?? corpus.text.length;
  const averageLength = corpus.text.length / notes.length;
  const scores = new Map<number, number>();
  for (const find of finders(fold(query.replaceAll("\0", " ")))) {
    const counts = new Map<number, number>();
    let current = 0;
    find(corpus.text, (at, weight) => {
      while (startOf(current + 1) <= at) current++;
      counts.set(current, (counts.get(current) ?? 0) + weight);
    });
    const rarity = bm25.rarity(counts.size, notes.length);
    counts.forEach((times, index) => {
      const bulk = bm25.bulk(startOf(index + 1) - startOf(index), averageLength);
      scores.set(index, (scores.get(index) ?? 0) + rarity * bm25.saturated(times / bulk));
    });
  }
  return [...scores].sort((a, b) => b[1] - a[1] || b[0] - a[0]).map((entry) => notes[entry[0]] as Note);
}

function finders(query: string): Finder[] {
  const words = [...new Set(query.replace(UNSPACED, " ").match(WORD))];
  const pieces = new Set((query.match(UNSPACED) ?? []).flatMap(pairsOf));
  // A query of nothing but signs, such as an emoji, is looked for as it is.
  if (words.length === 0 && pieces.size === 0 && query.trim()) pieces.add(query.trim());
  const telling = words.filter((word) => !FILLER.has(word));
  return [
    ...(telling.length > 0 ? telling : words).slice(0, MAX_TERMS).map(wordFinder),
    ...[...pieces].slice(0, MAX_TERMS).map(pieceFinder),
  ];
}

function pieceFinder(piece: string): Finder {
  return (text, report) => {
    for (let at = text.indexOf(piece); at >= 0; at = text.indexOf(piece, at + piece.length)) report(at, 1);
  };
}

function pairsOf(run: string): string[] {
  return Array.from({ length: Math.max(1, run.length - 1) }, (_, at) => run.slice(at, at + 2));
}

function wordFinder(word: string): Finder {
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
  return (text, report) => {
    for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + start.length)) {
      if (isLetter(text, at - 1)) continue;
      let end = at + start.length;
      while (isLetter(text, end)) end++;
      const found = text.slice(at, end);
      const weight = weights.get(found) ?? weigh(found);
      weights.set(found, weight);
      if (weight > 0) report(at, weight);
    }
  };
}

function isLetter(text: string, at: number): boolean {
  if (at < 0 || at >= text.length) return false;
  const code = text.charCodeAt(at);
  if (code < 128) return (code >= 97 && code <= 122) || (code >= 48 && code <= 57);
  return LETTER.test(text.charAt(at)) && text.charAt(at).search(UNSPACED) < 0;
}
