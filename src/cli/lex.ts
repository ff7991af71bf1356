// Reads a model's Markdown into tokens, for the terminal and the web page.
import { getDefaults, Lexer, type Token, Tokenizer } from "marked";

// Some inputs take marked quadratic time.
const MOST_CHARACTERS = 50_000;

/** To this tokenizer HTML is text like any other. */
class WithoutHtml extends Tokenizer {
  override html = () => undefined;
  override tag = () => undefined;
}

/** Text that is too long or too deeply nested comes back as one block, as it was written. */
export function lex(text: string): Token[] {
  const verbatim: Token[] = [{ type: "code", raw: text, text, codeBlockStyle: "indented" }];
  if (text.length > MOST_CHARACTERS) return verbatim;
  try {
    return Lexer.lex(text, { ...getDefaults(), breaks: true, tokenizer: new WithoutHtml() });
  } catch (error) {
    if (error instanceof RangeError) return verbatim;
    throw error;
  }
}
