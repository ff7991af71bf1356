export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** JSON in which the order of keys makes no difference. */
export function canonical(value: unknown, indent?: number): string {
  const sorted = (_: string, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner;
  return JSON.stringify(value, sorted, indent);
}

/** Applies `change` to every string, keys too. What does not change keeps its identity. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (typeof value !== "object" || value === null) return value;
  // Most values pass unchanged, so nothing is copied until something differs.
  if (Array.isArray(value)) {
    let copy: unknown[] | undefined;
    value.forEach((inner, at) => {
      const mapped = mapStrings(inner, change);
      if (Object.is(mapped, inner)) return;
      copy ??= [...value];
      copy[at] = mapped;
    });
    return (copy ?? value) as T;
  }
  const keys = Object.keys(value);
  let entries: [string, unknown][] | undefined;
  keys.forEach((key, at) => {
    const inner = (value as JsonObject)[key];
    const name = change(key);
    const mapped = mapStrings(inner, change);
    if (name === key && Object.is(mapped, inner)) return;
    entries ??= Object.entries(value);
    entries[at] = [name, mapped];
  });
  return (entries ? Object.fromEntries(entries) : value) as T;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INEXACT = /\[toolhelm-inexact:([^\]]*)\]/;

/** Puts a marked string in place of each number that parsing would change: a long integer, or one past the range. */
export function markInexact(json: string): string {
  if (!/\d{16}|\d[eE]\+?\d{3}/.test(json)) return json;
  return json.replace(STRING_OR_NUMBER, (token) => {
    const value = Number(token);
    const changed = /^-?\d{16,}$/.test(token) ? String(value) !== token : Math.abs(value) === Infinity;
    return changed ? `"[toolhelm-inexact:${token}]"` : token;
  });
}

/** The first number that `markInexact` has marked in this JSON. */
export function inexactIn(json: string): string | undefined {
  return INEXACT.exec(json)?.[1];
}
