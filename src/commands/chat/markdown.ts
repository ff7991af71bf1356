// Turns Markdown tokens into lines for the terminal. Styles go on the leaves, where the text is made safe.
import widthOf from "fast-string-width";
import { wrapAnsi } from "fast-wrap-ansi";
import type { MarkedToken, Token, Tokens } from "marked";
import { isColoured, paint, type Style, safe } from "../../terminal/print.ts";

type Styles = Extract<Style, string>[];

const NARROWEST = 8;
const leaf = (text: string, styles: Styles) =>
  styles.length > 0 ? paint(styles, text, process.stdout) : safe(text);

function wrap(text: string, width: number): string[] {
  return wrapAnsi(text, Math.max(NARROWEST, width), { hard: true }).split("\n");
}

/** Blocks, with an empty line between each two unless they are `tight`. */
export function renderBlocks(tokens: Token[], width: number, tight = false): string[] {
  const blocks = tokens
    .map((token) => block(token as MarkedToken, width))
    .filter((lines) => lines.length > 0);
  return blocks.flatMap((lines, i) => (i > 0 && !tight ? ["", ...lines] : lines));
}

/** Code is not wrapped or indented, so that it can be copied. */
export function codeLines(code: string): string[] {
  return code.split("\n").map((line) => leaf(line, /^ {0,3}(```|~~~)/.test(line) ? ["dim"] : ["cyan"]));
}

function block(token: MarkedToken, width: number): string[] {
  switch (token.type) {
    case "space":
    case "checkbox":
      return [];
    case "heading": {
      const marks = isColoured(process.stdout) ? "" : `${"#".repeat(token.depth)} `;
      return wrap(marks + inline(token.tokens, token.depth < 3 ? ["bold", "underline"] : ["bold"]), width);
    }
    case "code":
      return codeLines(token.raw.trimEnd());
    case "hr":
      return [leaf("─".repeat(Math.max(1, Math.min(width, 40))), ["dim"])];
    case "blockquote":
      return renderBlocks(token.tokens, width - 2).map((line) => `${leaf("│", ["dim"])} ${line}`);
    case "list":
      return token.items.flatMap((item) => listItem(item, width));
    case "table":
      return table(token, width);
    default:
      return wrap(inline([token], []), width);
  }
}

function listItem(item: Tokens.ListItem, width: number): string[] {
  const box = item.task ? (item.checked ? "[x] " : "[ ] ") : "";
  const marker = `${/^\s*(\d+[.)])/.exec(item.raw)?.[1] ?? "•"} ${box}`;
  const [first = "", ...rest] = renderBlocks(item.tokens, width - marker.length, true);
  return [marker + first, ...rest.map((line) => " ".repeat(marker.length) + line)];
}

function table({ header, rows, align }: Tokens.Table, width: number): string[] {
  const names = header.map((cell) => inline(cell.tokens, ["bold"]));
  const body = rows.map((row) => row.map((cell) => inline(cell.tokens, [])));
  const widths = names.map((name, i) =>
    body.reduce((most, row) => Math.max(most, widthOf(row[i] ?? "")), widthOf(name)),
  );
  if (body.length > 0 && widths.reduce((total, one) => total + one + 2, -2) > width) {
    // Too wide for columns, so each row becomes a short list.
    const records = body.map((row) => row.flatMap((cell, i) => wrap(`${names[i]}: ${cell}`, width)));
    return records.flatMap((lines, i) => (i > 0 ? ["", ...lines] : lines));
  }
  const padded = (cell: string, i: number) => {
    const gap = " ".repeat((widths[i] ?? 0) - widthOf(cell));
    return align[i] === "right" ? gap + cell : cell + gap;
  };
  const rule = widths.map((one) => leaf("─".repeat(one), ["dim"]));
  return [names, rule, ...body].map((row) => row.map(padded).join("  ").trimEnd());
}

function inline(tokens: Token[], styles: Styles): string {
  return tokens.map((token) => span(token as MarkedToken, styles)).join("");
}

function span(token: MarkedToken, styles: Styles): string {
  switch (token.type) {
    case "strong":
      return inline(token.tokens, [...styles, "bold"]);
    case "em":
      return inline(token.tokens, [...styles, "italic"]);
    case "del":
      return isColoured(process.stdout)
        ? inline(token.tokens, [...styles, "strikethrough"])
        : safe(token.raw);
    case "codespan":
      return leaf(isColoured(process.stdout) ? token.text : token.raw, [...styles, "cyan"]);
    case "link":
    case "image": {
      // The address is always spelled out, so that a label cannot hide it.
      const address = token.text === token.href ? "" : leaf(` (${token.href})`, ["dim"]);
      return inline(token.tokens, [...styles, "underline"]) + address;
    }
    case "br":
      return "\n";
    case "checkbox":
      return "";
    case "paragraph":
    case "text":
      return token.tokens ? inline(token.tokens, styles) : leaf(token.text, styles);
    case "escape":
      return leaf(token.text, styles);
    default:
      return leaf(token.raw.trimEnd(), styles);
  }
}
