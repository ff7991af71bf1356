// Assertions on a text: the answer, or a file's.
import { clip } from "../../../core/text.ts";
import { withinTime } from "../../../platform/time-limit.ts";
import type { TextCheck } from "../schema.ts";

const REGEX_MS = 2000;

/** Line ends and the spelling of accents are the editor's choice, and no part of the text. */
const plain = (text: string) => text.replaceAll("\r\n", "\n").normalize();
const quote = (text: string) => JSON.stringify(clip(text, 300));

/** A sentence about `subject` for each assertion that fails. */
export function checkText(subject: string, given: string, checks: TextCheck): string[] {
  const text = plain(given);
  const has = (part: string) => text.toLowerCase().includes(plain(part).toLowerCase());
  const { equals, contains = [], notContains = [], matches = [] } = checks;
  return [
    ...(equals === undefined || plain(equals).trim() === text.trim() ? [] : [`is not ${quote(equals)}`]),
    ...contains.filter((part) => !has(part)).map((part) => `lacks ${quote(part)}`),
    ...notContains.filter(has).map((part) => `contains ${quote(part)}`),
    ...matches.flatMap((source) => {
      const found = withinTime(REGEX_MS, () => new RegExp(source, "m").test(text));
      return found ? [] : `${found === false ? "does not match" : "took too long to match"} /${source}/`;
    }),
  ].map((problem) => `${subject} ${problem}. It is ${quote(text)}.`);
}
