// For JSON that a server or a model wrote, and for text that may or may not be JSON.
import { findLeaf, isContainer, MAX_JSON_DEPTH } from "../core/json.ts";
import { parseExact, repeatedKey } from "../core/json-text.ts";
import { clip } from "../core/text.ts";

export function isTooDeep(value: unknown, room = MAX_JSON_DEPTH): boolean {
  if (!isContainer(value)) return false;
  return room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1));
}

/** The value, or undefined if the text is not JSON. Its numbers are exact, unless `parse` is JSON.parse. */
export function parseJson(text: string, parse = parseExact): unknown {
  try {
    return parse(text.trimStart());
  } catch {
    return undefined;
  }
}

/** Why `value`, which may have been read from `json`, cannot be passed on as it was written. */
export function flawOf(value: unknown, json = ""): string | undefined {
  if (isTooDeep(value)) return `the JSON is nested more than ${MAX_JSON_DEPTH} levels deep.`;
  const key = repeatedKey(json);
  if (key !== undefined) return keyTwice(key);
  const half = /\p{Cs}/u.exec(brokenText(value) ?? "")?.[0];
  return half && `a string holds ${JSON.stringify(half)}, which is half a character (a lone surrogate).`;
}

export function keyTwice(key: string): string {
  return `the key ${JSON.stringify(clip(key, 100))} is given twice in one object.`;
}

/** The first string in `value` that UTF-8 cannot hold. */
export function brokenText(value: unknown): string | undefined {
  return findLeaf(value, (leaf): leaf is string => typeof leaf === "string" && !leaf.isWellFormed());
}
