// Whether a call's arguments meet a rule's condition. An allow must be sure; a deny or ask need not be.

import type { Condition } from "../config/rule-syntax.ts";
import { isUrlPattern, possiblyUrl, surelyUrl } from "../config/rule-urls.ts";
import { ExactNumber } from "../core/exact-number.ts";
import { isObject, type JsonObject, rounded } from "../core/json.ts";
import { matchesGlob } from "../core/text.ts";
import { fold, type Ground, possiblyPath, surelyPath } from "./rule-paths.ts";

// Each is tried on the last word of an argument's name.
const PATH_WORD =
  /^((file|dir)?(path|pathname)|file|(file|dir)name|(work|out)?dir|director(y|ie)|folder|cwd)s?$/;
const MAYBE_PATH_WORD = /^(source|src|destination|dest|dst|from|to|target|root)s?$/;
const URL_WORD = /^(url|uri|href|link|endpoint|website)s?$/;
const COMMAND_WORD = /^(command|commandline|cmd|cmdline|script|shell|exec|bash|sh|argv)s?$/;
/** What ends a command, starts another, redirects it or expands to other text, in sh, cmd or PowerShell. */
const SHELL_OPERATOR = /([;&|<>`$()\r\n])/;
const WEB_ADDRESS = /^\s*https?:/i;

function lastWord(argument: string): string {
  return (
    argument
      .split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/)
      .findLast(Boolean)
      ?.toLowerCase() ?? ""
  );
}

function isCommand(argument: string): boolean {
  return (
    COMMAND_WORD.test(lastWord(argument)) || COMMAND_WORD.test(argument.replace(/[^a-z]/gi, "").toLowerCase())
  );
}

/** Each operator in the text must be the pattern's own, so `git *` stays one git command. */
function matchesCommand(pattern: string, text: string): boolean {
  const [wanted, parts] = [pattern.split(SHELL_OPERATOR), text.split(SHELL_OPERATOR)];
  return wanted.length === parts.length && wanted.every((part, n) => matchesGlob(part, parts[n] ?? ""));
}

function isPath({ argument, pattern }: Condition): boolean {
  const word = lastWord(argument);
  return PATH_WORD.test(word) || (MAYBE_PATH_WORD.test(word) && pattern.includes("/"));
}

export function surelyMeets(condition: Condition, args: JsonObject, ground: Ground): boolean {
  const { argument, pattern } = condition;
  const values = valuesAt(args, argument);
  const meets = (text: string) => {
    if (pattern === "*") return true;
    if (isCommand(argument) && !matchesCommand(pattern, text)) return false;
    if (isUrlPattern(pattern)) return surelyUrl(pattern, text);
    if (WEB_ADDRESS.test(text)) return surelyUrl(`https://${pattern}`, text);
    if (isPath(condition)) return surelyPath(pattern, text, ground);
    // Tidying text that is no path would let the command "rm x; y/../ls" pass for "ls".
    if (!matchesGlob(pattern, text)) return false;
    const mayBePath = /[/\\]/.test(pattern) || /(^|[/\\])\.\.([/\\]|$)/.test(text);
    return pattern === text || !mayBePath || surelyPath(pattern, text, ground);
  };
  return values.length > 0 && values.every((value) => isScalar(value) && meets(String(value)));
}

export function possiblyMeets(condition: Condition, args: JsonObject, ground: Ground): boolean {
  const { argument, pattern } = condition;
  const meets = (text: string) => {
    if (isUrlPattern(pattern)) return possiblyUrl(pattern, text);
    const isUrl = WEB_ADDRESS.test(text) || URL_WORD.test(lastWord(argument));
    return (
      matchesGlob(fold(pattern), fold(text.trim())) ||
      (isCommand(argument) &&
        text.split(SHELL_OPERATOR).some((part) => matchesGlob(fold(pattern), fold(part.trim())))) ||
      (isUrl && possiblyUrl(`*://${pattern}`, text)) ||
      possiblyPath(pattern, text, ground, isPath(condition))
    );
  };
  const pending = valuesAt(args, argument);
  for (const value of pending) {
    if (isScalar(value) && meets(String(value))) return true;
    // A server may round it.
    if (value instanceof ExactNumber) pending.push(rounded(value));
    else if (typeof value === "object" && value !== null)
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
  return (
    typeof value === "string" ||
    typeof value === "number" ||
    typeof value === "boolean" ||
    value instanceof ExactNumber
  );
}
