// Keeps a tool from getting a number that was rounded on its way in. The SDK reads messages with JSON.parse.
import type * as z from "zod";
import { ExactNumber, mayBeRounded } from "../core/exact-number.ts";
import { findLeaf, isObject, mapLeaves, markNumbers, numberMark } from "../core/json.ts";
import { markLongNumbers } from "../core/json-text.ts";

/** A message's line, with each long number in a call's arguments marked for `exactArguments`. */
export function withMarkedNumbers(line: Buffer): Buffer {
  const json = line.toString();
  const marked = markLongNumbers(json, numberMark);
  if (marked === json) return line;
  try {
    const message = JSON.parse(json);
    if (message.method !== "tools/call" || !isObject(message.params)) return line;
    // Only -0 is still to be marked.
    message.params.arguments = markNumbers(JSON.parse(marked).params.arguments);
    return Buffer.from(JSON.stringify(message));
  } catch (error) {
    // The SDK reports what is not JSON.
    if (error instanceof SyntaxError) return line;
    throw error;
  }
}

/** The arguments with each long integer as a bigint, and those integers. Throws on a number that neither can hold. */
export function exactArguments(given: unknown, marked: boolean): { args: unknown; long: bigint[] } {
  const long: bigint[] = [];
  const args = mapLeaves(given, (leaf) => {
    if (!marked && (mayBeRounded(leaf) || leaf === Infinity || leaf === -Infinity))
      throw new Error(`A number near ${leaf} may have been rounded on its way here. Nothing was run.`);
    if (!marked || typeof leaf !== "string" || !leaf.startsWith(numberMark())) return leaf;
    const text = leaf.slice(numberMark().length);
    const value = text === "-0" ? -0 : new ExactNumber(text).valueOf();
    // A round one, such as 10^18, is the same number both ways.
    if (text === "-0" || (String(Number(value)) === text && BigInt(Number(value)) === value))
      return Number(value);
    if (typeof value === "number") throw new Error(tooLong(text));
    long.push(value);
    return value;
  });
  return { args, long };
}

/** A long integer that the tool's schema has made a number of. */
export function coerced(parsed: unknown, long: bigint[]): bigint | undefined {
  if (long.length === 0) return undefined;
  const byNumber = new Map(long.map((value) => [Number(value), value]));
  const found = findLeaf(parsed, (leaf): leaf is number => typeof leaf === "number" && byNumber.has(leaf));
  return found === undefined ? undefined : byNumber.get(found);
}

/** A long integer where the tool's schema wants a number. */
export function refused({ issues }: z.ZodError, args: unknown, long: bigint[]): bigint | undefined {
  const at = (path: PropertyKey[]) => path.reduce<unknown>((value, key) => Object(value)[key], args);
  const found = issues.filter((issue) => issue.code === "invalid_type" && issue.expected === "number");
  return long.find((value) => found.some(({ path }) => at(path) === value));
}

export function tooLong(number: string | bigint): string {
  return `This tool cannot take the number ${number} without rounding it. Nothing was run.`;
}
