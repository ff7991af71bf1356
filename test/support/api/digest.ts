// Fingerprints of prompt parts, which thinking signatures and the cache are keyed on.
import { createHash } from "node:crypto";
import { isObject } from "./refusal.ts";

const PRIME = 2 ** 47 - 115;

const sortKeys = (_key, value) =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A number that stands for a JSON value, whatever the order of its keys. */
export const digest = (value) =>
  createHash("sha1").update(JSON.stringify(value, sortKeys)).digest().readUIntBE(0, 6) % PRIME;

/** Extends a prefix's fingerprint. Plain arithmetic, since it runs for every block of every request. */
export const link = (prefix, next) => (prefix * 31 + next) % PRIME;

export const bytesOf = (value) =>
  Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value));

// Several times quicker than util.isDeepStrictEqual, which would dominate a long run.
function same(a, b) {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((x, i) => same(x, b[i]));
  let count = 0;
  for (const key in a) {
    if (!same(a[key], b[key])) return false;
    count++;
  }
  return !Array.isArray(b) && count === Object.keys(b).length;
}

/** Maps a list, reusing the last call's result wherever an item is unchanged: requests mostly repeat. */
export function rememberingMap(read) {
  let last = { items: [], results: [] };
  return (items) => {
    const results = items.map((item, i) => (same(item, last.items[i]) ? last.results[i] : read(item, i)));
    last = { items, results };
    return results;
  };
}
