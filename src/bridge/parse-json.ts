// For text that may or may not be JSON.

/** The value, or undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.trimStart());
  } catch {
    return undefined;
  }
}
