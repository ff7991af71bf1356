// For JSON that a server wrote, and for text that may or may not be JSON.

/** JSON.parse reads any depth, but JSON.stringify and every recursive walk overflow the stack. */
const MAX_JSON_DEPTH = 256;

export function isTooDeep(value: unknown, room = MAX_JSON_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  return room === 0 || Object.values(value).some((inner) => isTooDeep(inner, room - 1));
}

/** The value, or undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.trimStart());
  } catch {
    return undefined;
  }
}
