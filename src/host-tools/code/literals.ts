// Finds a number in a script's source that JavaScript would round as it read it.
import { fitsDouble } from "../../core/exact-number.ts";
import { clip } from "../../core/text.ts";

const NUMBER = /(?<![\w$.])(?:\d[\d_]*(?:\.\d[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?(?![\w$])/g;

/**
 * What is wrong with `code`, which compiles, if it has such a number. `failingLine` compiles other code: an @ in a
 * number's place is an error in code alone, so the compiler tells code from strings and comments.
 */
export function roundedLiteral(
  code: string,
  failingLine: (code: string) => number | undefined,
): string | undefined {
  const longIn = (text: string) => (text.match(NUMBER) ?? []).filter(isLong);
  if (longIn(code).length === 0) return undefined;
  const line = failingLine(code.replace(NUMBER, (literal) => (isLong(literal) ? "@" : literal)));
  if (line === undefined) return undefined;
  const [literal = ""] = [...longIn(code.split("\n")[line - 1] ?? ""), ...longIn(code)];
  const shown = clip(literal, 100);
  const fix = /^[\d_]+$/.test(literal)
    ? `Write it as the BigInt ${shown}n, which is how results give such integers.`
    : `Write ${Number(digitsOf(literal))} if that will do, or make the call outside run_code.`;
  return `The script was not run: the number ${shown} at line ${line} is too long for JavaScript's numbers. ${fix}`;
}

const digitsOf = (literal: string) => literal.replaceAll("_", "").replace(/^\./, "0.");
const isLong = (literal: string) => !fitsDouble(digitsOf(literal));
