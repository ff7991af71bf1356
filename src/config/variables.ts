// Expands ${NAME} and the forms that other hosts use, in one pass: a value is never expanded again.
import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import { messageOf } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { didYouMean } from "../core/text.ts";
import { readText } from "../platform/files.ts";
import type { Path, Report } from "./document.ts";

export interface Scope {
  /** The real environment over `.env`. */
  env: Map<string, string>;
  /** The project's folder. */
  dir: string;
  /** The folder that the config's own files are found from. */
  home: string;
  report: Report;
  /** Hears of each variable or file that was read. */
  onValue(name: string, value: string, at: Path): void;
}

/** `$${`, or `${…}` with one more level inside it, or a `${` that is never closed. */
export const REFERENCE = /\$\$\{|\$\{((?:[^{}]|\{[^{}]*\})*)\}|\$\{/g;

/** A copy of `value` with every string in it expanded. What cannot be expanded is reported and left. */
export function expandAll<T>(value: T, at: Path, scope: Scope): T {
  if (typeof value === "string") return expand(value, at, scope) as T;
  if (Array.isArray(value)) return value.map((item, index) => expandAll(item, [...at, index], scope)) as T;
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, expandAll(item, [...at, key], scope)]);
  return Object.fromEntries(entries) as T;
}

function expand(text: string, at: Path, scope: Scope): string {
  return text.replace(REFERENCE, (whole, body: string | undefined) => {
    if (whole === "$${") return "${";
    const fail = (message: string) => {
      scope.report(at, message);
      return whole;
    };
    if (body === undefined) return fail("A ${ has no closing }. Write $${ for the characters themselves.");
    const fixed = fixedValues(scope.dir);
    if (Object.hasOwn(fixed, body)) return fixed[body] ?? "";

    if (/^file:(?!-)/.test(body)) {
      const path = resolvePath(scope.home, expand(body.slice("file:".length), at, scope));
      try {
        const value = readText(path).trim();
        scope.onValue(basename(path), value, at);
        return value;
      } catch (error) {
        return fail(`Cannot read ${whole}: ${messageOf(error)}.`);
      }
    }

    const [, input, plain, fallback] =
      /^(?:input:(?!-)(.+?)|(?:env:)?([A-Za-z_][\w()]*))(?::-(.*))?$/s.exec(body) ?? [];
    const name = input === undefined ? plain : variableName(input);
    if (name === undefined) {
      const shown = /^\w+:?/.exec(body)?.[0] ?? "";
      return fail(
        `\${${shown}…} is not a variable form that toolhelm knows. Write \${NAME} or \${NAME:-default}, or $\${ for the characters themselves.`,
      );
    }
    const value = scope.env.get(name) ?? (process.platform === "win32" ? process.env[name] : undefined);
    if (fallback !== undefined && !value) return expand(fallback, at, scope);
    if (value !== undefined) {
      scope.onValue(name, value, at);
      return value;
    }
    const subject = input === undefined ? `The variable ${name}` : `${whole} is read from ${name}, which`;
    const hint = didYouMean(name, [...Object.keys(fixed), ...scope.env.keys()]);
    return fail(`${subject} is not set. Set it in the environment, or in .env beside the config.${hint}`);
  });
}

function fixedValues(dir: string): Record<string, string> {
  return {
    workspaceFolder: dir,
    workspaceRoot: dir,
    workspaceFolderBasename: basename(dir),
    userHome: homedir(),
    pathSeparator: sep,
    "/": sep,
  };
}

/** `github-token` and `githubToken` become GITHUB_TOKEN. */
export function variableName(text: string): string {
  return text
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/\W+/g, "_")
    .replace(/^(?=\d)/, "_")
    .toUpperCase();
}

export function withHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir);
}

export function resolvePath(base: string, path: string): string {
  return resolve(base, withHome(path));
}
