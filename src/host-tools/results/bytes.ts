// Cuts text to a size in UTF-8 bytes, which follows tokens more closely than a count of characters does.

/** The longest start of `text` that fits, never cut through a character. */
export function head(text: string, bytes: number): string {
  const { read } = new TextEncoder().encodeInto(text.slice(0, bytes + 1), new Uint8Array(bytes));
  return text.slice(0, read);
}

/** The longest end of `text` that fits, never cut through a character. */
export function tail(text: string, bytes: number): string {
  const backwards = (part: string) => [...part].reverse().join("");
  return backwards(head(backwards(text.slice(-bytes - 1)), bytes));
}

export function countNewlines(text: string, from = 0, to = text.length): number {
  const part = text.slice(from, to);
  let count = 0;
  for (let at = part.indexOf("\n"); at >= 0; at = part.indexOf("\n", at + 1)) count++;
  return count;
}
