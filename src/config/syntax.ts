// Says in plain words what is wrong with a config's JSON.
import { type Node, type ParseError, printParseErrorCode } from "jsonc-parser";
import { clip } from "../core/text.ts";

export interface Mistake {
  offset: number;
  message: string;
}

// How people write comments in plain JSON.
const COMMENT_KEY = /^(\/\/|[_$]comment)/;

const SYNTAX: Record<string, string> = {
  InvalidSymbol: 'This is not JSON. Keys and text go in "double quotes".',
  InvalidNumberFormat: "This is not a number.",
  UnexpectedEndOfNumber: "This number is not complete.",
  PropertyNameExpected: 'A key in "double quotes" belongs here.',
  ValueExpected: "A value belongs here.",
  ColonExpected: "A colon is missing before this.",
  CommaExpected: "A comma is missing before this.",
  CloseBraceExpected: "A closing } is missing.",
  CloseBracketExpected: "A closing ] is missing.",
  EndOfFileExpected: "The config has ended before this. Look for a missing { or a spare }.",
  UnexpectedEndOfComment: "This comment has no closing */.",
  UnexpectedEndOfString: "This text has no closing quote on its line. Write a line break as \\n.",
  InvalidUnicode: "\\u needs four hex digits. In a Windows path, write \\\\ or /.",
  InvalidEscapeCharacter: "This text has a lone backslash. In a Windows path, write \\\\ or /.",
  InvalidCharacter: "This text holds a tab or another control character. Write a tab as \\t.",
};

/** The first error of each line, since the rest follow from it. The text is never quoted: it may be a secret. */
export function syntaxMistakes(text: string, errors: ParseError[]): Mistake[] {
  if (text.trim() === "") return [{ offset: 0, message: "The file is empty. The smallest config is {}." }];
  const isGap = ({ error }: ParseError) => printParseErrorCode(error).endsWith("Expected");
  const firsts = errors.filter((error, index) => {
    const before = errors[index - 1];
    if (!before) return true;
    // A token that was thrown out leaves a gap, which the parser may notice a line later.
    return /[\r\n]/.test(text.slice(before.offset, error.offset)) && !(isGap(error) && !isGap(before));
  });
  return firsts.map(({ error, offset }) => {
    const found = text[offset] ?? "";
    const hint = found === "#" ? "Comments start with //, not #." : pasteHint(found);
    return { offset, message: hint ?? SYNTAX[printParseErrorCode(error)] ?? "This is not JSON." };
  });
}

/** For a character that comes along with text copied from a page. */
export function pasteHint(found: string): string | undefined {
  if (/[“”‘’]/.test(found)) return 'This is a curly quote. Use straight "double quotes".';
  if (found === "`") return "Take out the ``` lines round the text.";
  return /[^\S \t\r\n]|\p{Cf}/u.test(found)
    ? "This is a no-break or invisible space. Use a plain one."
    : undefined;
}

export function onlyCommasMissing(errors: ParseError[]): boolean {
  return errors.every(({ error }) => printParseErrorCode(error) === "CommaExpected");
}

/** Reports each key that is set twice, and takes out those that are comments. */
export function checkKeys(node: Node, mistakes: Mistake[], onComment: (property: Node) => void): void {
  if (node.type === "object" && node.children) {
    const keyOf = (property: Node): string => property.children?.[0]?.value;
    const isComment = (property: Node) => COMMENT_KEY.test(keyOf(property));
    node.children.filter(isComment).forEach(onComment);
    const real = node.children.filter((property) => !isComment(property));
    Object.assign(node, { children: real });
    const seen = new Set<string>();
    for (const property of real) {
      const key = keyOf(property);
      const message = `${JSON.stringify(clip(key, 80))} is set twice in the same object. Keep one of them.`;
      if (seen.has(key)) mistakes.push({ offset: property.offset, message });
      seen.add(key);
    }
  }
  for (const child of node.children ?? []) checkKeys(child, mistakes, onComment);
}

export function position(text: string, offset: number): string {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return `${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}
