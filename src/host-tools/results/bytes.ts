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

/** Stands where a line is cut, so that part of a number or name never passes for all of it. */
const CUT = "…[cut]";
const RESUMED = "[cut]…";

export const MARK_BYTES = Buffer.byteLength(CUT);

/** As `head`, with a mark if anything is cut. */
export function markedHead(text: string, bytes: number): string {
  const start = head(text, bytes);
  return start.length === text.length ? text : head(start, Math.max(0, bytes - MARK_BYTES)) + CUT;
}

/** Whether a line starts or ends at `at`. */
function isLineEdge(text: string, at: number): boolean {
  return at === 0 || at >= text.length || text[at - 1] === "\n" || /^\r?\n/.test(text.slice(at, at + 2));
}

/** A part of `text`, with a mark at each end that cuts a line. */
export function excerpt(text: string, from: number, to: number): string {
  return `${isLineEdge(text, from) ? "" : RESUMED}${text.slice(from, to)}${isLineEdge(text, to) ? "" : CUT}`;
}

export function countNewlines(text: string, from = 0, to = text.length): number {
  const part = text.slice(from, to);
  let count = 0;
  for (let at = part.indexOf("\n"); at >= 0; at = part.indexOf("\n", at + 1)) count++;
  return count;
}
