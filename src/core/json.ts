// JSON values: telling an object, changing leaves, and writing them with every number exact.
import { ExactNumber } from "./exact-number.ts";

export type JsonObject = Record<string, unknown>;

/** JSON.parse reads any depth, but JSON.stringify and every recursive walk overflow the stack. */
export const MAX_JSON_DEPTH = 256;

export function isObject(value: unknown): value is JsonObject {
  return isContainer(value) && !Array.isArray(value);
}

/** An object or an array. */
export function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && !(value instanceof ExactNumber);
}

/** JSON in which the order of keys makes no difference. */
export function canonical(value: unknown, indent?: number): string {
  const sorted = (_: string, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner;
  return unmarkNumbers(JSON.stringify(markNumbers(value), sorted, indent));
}

/** JSON.stringify, but for an ExactNumber and -0, which are written as they are. */
export function stringifyExact(value: unknown, indent?: number): string {
  const marked = markNumbers(value);
  const json = JSON.stringify(marked, null, indent);
  return marked === value ? json : unmarkNumbers(json);
}

let mark: string | undefined;

/** Starts a string that stands for a number. It never leaves the process, so no text can pose as one. */
export function numberMark(): string {
  mark ??= `number-${crypto.randomUUID()}:`;
  return mark;
}

/** For a value that a library will serialize. `unmarkNumbers` puts the numbers back into its JSON. */
export function markNumbers<T>(value: T): T {
  return mapLeaves(value, (leaf) => {
    if (Object.is(leaf, -0)) return `${numberMark()}-0`;
    return leaf instanceof ExactNumber ? numberMark() + leaf.text : leaf;
  });
}

function unmarkNumbers(json: string): string {
  return mark && json?.includes(mark) ? json.replace(new RegExp(`"${mark}([^"]*)"`, "g"), "$1") : json;
}

/** The same for a request that a library has made of such a value. */
export function unmarkBody<T extends { body?: unknown } | undefined>(init: T): T {
  return typeof init?.body === "string" ? { ...init, body: unmarkNumbers(init.body) } : init;
}

/** As JSON.parse and JSON.stringify would leave it, for code that takes only JavaScript's numbers. */
export function rounded<T>(value: T): T {
  return mapLeaves(value, (leaf) =>
    leaf instanceof ExactNumber || leaf === 0 ? Number(String(leaf)) : leaf,
  );
}

/** Applies `change` to every string, keys too. What does not change keeps its identity. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  return mapLeaves(value, (leaf) => (typeof leaf === "string" ? change(leaf) : leaf));
}

/** The first key or scalar for which `test` holds. */
export function findLeaf<Leaf>(value: unknown, test: (leaf: unknown) => leaf is Leaf): Leaf | undefined {
  let found: Leaf | undefined;
  mapLeaves(value, (leaf) => {
    if (found === undefined && test(leaf)) found = leaf;
    return leaf;
  });
  return found;
}

/** Applies `change` to every key and scalar. Bytes count as a scalar. */
export function mapLeaves<T>(value: T, change: (leaf: unknown) => unknown): T {
  if (!isContainer(value) || ArrayBuffer.isView(value)) return change(value) as T;
  // Most values pass unchanged, so nothing is copied until something differs. Plain loops allocate no closure.
  if (Array.isArray(value)) {
    let copy: unknown[] | undefined;
    for (let at = 0; at < value.length; at++) {
      const mapped = mapLeaves(value[at], change);
      if (Object.is(mapped, value[at])) continue;
      copy ??= [...value];
      copy[at] = mapped;
    }
    return (copy ?? value) as T;
  }
  const keys = Object.keys(value);
  let entries: [string, unknown][] | undefined;
  for (let at = 0; at < keys.length; at++) {
    const key = keys[at] as string;
    const inner = (value as JsonObject)[key];
    const name = change(key) as string;
    const mapped = mapLeaves(inner, change);
    if (name === key && Object.is(mapped, inner)) continue;
    entries ??= Object.entries(value);
    entries[at] = [name, mapped];
  }
  return (entries ? Object.fromEntries(entries) : value) as T;
}
