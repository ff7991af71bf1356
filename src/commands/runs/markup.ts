// HTML in which every value is text unless it is itself markup.
import { Marked } from "marked";
import { safe } from "../../terminal/print.ts";
import { lex } from "../chat/lex.ts";

export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

type Part = Markup | string | number | false | undefined | Part[];

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(sourceOf).join("");
  if (part === false || part === undefined) return "";
  return safe(String(part)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(literals.map((literal, i) => literal + sourceOf(parts[i])).join(""));
}

/** A model's Markdown. Its links and images are spelled out, never followed. */
export function markdownWriter(): (text: string) => Markup {
  const marked = new Marked({
    renderer: {
      link({ href, text, tokens }) {
        return this.parser.parseInline(tokens) + (text === href ? "" : sourceOf(` (${href})`));
      },
      image: ({ href, text }) => sourceOf(`(image: ${text} ${href})`),
    },
  });
  return (text) => new Markup(marked.parser(lex(safe(text))));
}
