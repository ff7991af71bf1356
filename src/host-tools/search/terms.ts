// Cuts prose and identifiers, in any script, into the terms that tool search matches on.
import { stemmer } from "stemmer";

/** English function words. Tool descriptions are terse, so these would otherwise pass for rare, telling terms. */
const STOP_WORDS = new Set(
  `a about an and any are as at be been but by can could do does for from has have how i if in into is it its
  like me my of on or our should so some such than that the their them then there these they this those to
  us was we were what when where which who will with would you your`.split(/\s+/),
);

const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}`;

/** Gives a function from text to terms. It remembers each word, since catalogs repeat themselves. */
export function createAnalyzer(): (text: string) => string[] {
  const words = new RegExp(String.raw`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+`, "gu");
  const known = new Map<string, string[]>();
  return (text) => {
    const terms: string[] = [];
    // Plain ASCII is the common case, and is matched several times faster.
    const isAscii = !/[^\0-\x7f]/.test(text);
    for (const word of (isAscii ? text.match(/[a-z\d]+/gi) : text.normalize("NFKC").match(words)) ?? []) {
      let found = known.get(word);
      if (!found) {
        found = new RegExp(`^[${UNSPACED}]`, "u").test(word) ? pairs(word) : wordTerms(word);
        known.set(word, found);
      }
      for (const term of found) terms.push(term);
    }
    return terms;
  };
}

/** Without spaces to mark words, overlapping pairs of characters stand in for them. */
function pairs(run: string): string[] {
  const chars = [...run];
  return chars.length === 1 ? chars : chars.slice(1).map((char, at) => chars[at] + char);
}

/** "getHTMLPage" gives get, html and page. The whole is kept too, so that "github" finds "GitHub". */
function wordTerms(word: string): string[] {
  const plain = word
    .slice(0, 64)
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "");
  const parts = plain.split(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u);
  if (parts.length > 1) parts.push(plain);
  return parts
    .map((part) => part.toLowerCase())
    .filter((part) => !STOP_WORDS.has(part))
    .map(stemmer);
}
