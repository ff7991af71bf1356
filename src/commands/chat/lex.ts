// Reads a model's Markdown into tokens, for the terminal and the web page.
import { getDefaults, Lexer, type Token, Tokenizer } from "marked";
import { withinTime } from "../../platform/time-limit.ts";

// Some inputs take marked quadratic time, which below this length does not matter.
const SHORT = 1000;
const MOST_MS = 250;
const DEEPEST = 80;

/** To this tokenizer HTML is text like any other. */
class WithoutHtml extends Tokenizer {
  override html = () => undefined;
  override tag = () => undefined;
}

/** Text that is too slow to read or too deeply nested comes back as one block, as it was written. */
export function lex(text: string): Token[] {
  const read = () => Lexer.lex(text, { ...getDefaults(), breaks: true, tokenizer: new WithoutHtml() });
  try {
    const tokens = text.length < SHORT ? read() : withinTime(MOST_MS, read);
    if (tokens && !isDeeper(tokens, DEEPEST)) return tokens;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return [{ type: "code", raw: text, text, codeBlockStyle: "indented" }];
}

function isDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeper(inner, levels - 1));
}
