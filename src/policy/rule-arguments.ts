// Whether a call's arguments meet a rule's condition. An allow must be sure; a deny or ask need not be.
import { isObject, type JsonObject } from "../core/json.ts";
import { matchesGlob } from "../core/text.ts";
import { fold, type Ground, possiblyPath, surelyPath } from "./rule-paths.ts";
import type { Condition } from "./rule-syntax.ts";
import { isUrlPattern, possiblyUrl, surelyUrl } from "./rule-urls.ts";

const PATH_NAME =
  /(path|file|filename|dir|directory|directorie|folder|root|cwd|source|destination)s?$|^(src|dest|dst)$/i;

export function surelyMeets({ argument, pattern }: Condition, args: JsonObject, ground: Ground): boolean {
  const values = valuesAt(args, argument);
  const meets = (text: string) => {
    if (pattern === "*") return true;
    if (isUrlPattern(pattern)) return surelyUrl(pattern, text);
    if (PATH_NAME.test(argument)) return surelyPath(pattern, text, ground);
    // Tidying text that is no path would let the command "rm x; y/../ls" pass for "ls".
    if (!matchesGlob(pattern, text)) return false;
    const mayBePath = /[/\\]/.test(pattern) || /(^|[/\\])\.\.([/\\]|$)/.test(text);
    return pattern === text || !mayBePath || surelyPath(pattern, text, ground);
  };
  return values.length > 0 && values.every((value) => isScalar(value) && meets(String(value)));
}

export function possiblyMeets({ argument, pattern }: Condition, args: JsonObject, ground: Ground): boolean {
  const meets = (text: string) =>
    isUrlPattern(pattern)
      ? possiblyUrl(pattern, text)
      : matchesGlob(fold(pattern), fold(text.trim())) || possiblyPath(pattern, text, ground);
  const pending = valuesAt(args, argument);
  for (const value of pending) {
    if (isScalar(value) && meets(String(value))) return true;
    if (typeof value === "object" && value !== null)
      for (const inner of Object.values(value)) pending.push(inner);
  }
  return false;
}

/** What `a` or `a.b` names, through any arrays on the way. Undefined marks an item that lacks it. */
function valuesAt(args: JsonObject, argument: string): unknown[] {
  let values: unknown[] = [args];
  for (const key of Object.hasOwn(args, argument) ? [argument] : argument.split(".")) {
    values = values.flatMap((value) =>
      isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined,
    );
  }
  return values;
}

function isScalar(value: unknown): boolean {
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean";
}
