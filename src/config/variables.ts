// Expands ${NAME} and the forms that other hosts use, in one pass: a value is never expanded again.
import { basename, resolve, sep } from "node:path";
import { isObject } from "../core/json.ts";
import { didYouMean } from "../core/text.ts";
import { homeDir } from "../platform/paths.ts";
import { type Path, readUserFile } from "./document.ts";

export interface Scope {
  env: Map<string, string>;
  /** The project's folder. */
  dir: string;
  /** The folder that ${file:…} starts from. */
  home: string;
  fail(message: string): void;
  onValue(name: string, value: string): void;
  /** Told of each variable that has a default. */
  onOptional?(name: string, isSet: boolean): void;
  onFile(path: string): void;
}

/** `$${`, or `${…}` with at most one more level inside it, or a `${` that is never closed. */
export const REFERENCE = /\$\$\{|\$\{((?:[^{}]|\{[^{}]*\})*)\}|\$\{/g;

const VARIABLE = /^(?:input:(?!-)(.+?)|(?:env:)?([A-Za-z_][\w()]*))(?::-(.*))?$/s;
const ESCAPE_HINT = "For the characters themselves, write $${.";

/** The variable that the inside of a `${…}` names, if it names one. */
export function variableIn(body: string): { name: string; fallback: string | undefined } | undefined {
  const [, input, plain, fallback] = VARIABLE.exec(body) ?? [];
  const name = input === undefined ? plain : inputVariable(input);
  return name === undefined ? undefined : { name, fallback };
}

/** Text that `expand` gives back as it was. */
export function literal(text: string): string {
  return text.replaceAll("${", () => "$${");
}

export function expand(text: string, scope: Scope): string {
  return text.replace(REFERENCE, (whole, body: string | undefined) => {
    if (whole === "$${") return "${";
    const fail = (message: string) => {
      scope.fail(message);
      return whole;
    };
    if (body === undefined) return fail(`A \${ has no closing }. ${ESCAPE_HINT}`);
    if (body === "userHome") return homeDir();
    const fixed = fixedValues(scope.dir);
    if (Object.hasOwn(fixed, body)) return fixed[body] ?? "";

    if (/^file:(?!-)/.test(body)) {
      const path = resolvePath(scope.home, expand(body.slice("file:".length), scope));
      scope.onFile(path);
      try {
        const value = readUserFile(path).trim();
        scope.onValue(basename(path), value);
        return value;
      } catch {
        return fail(`${whole} is missing, or is not a UTF-8 text file that can be read.`);
      }
    }

    const { name, fallback } = variableIn(body) ?? {};
    if (name === undefined) {
      const start = /^\w{0,40}:?/.exec(body)?.[0];
      return fail(
        `toolhelm cannot fill in \${${start}…}. Write \${NAME} or \${NAME:-default}. ${ESCAPE_HINT}`,
      );
    }
    // Windows ignores the case of a variable's name.
    const value = (process.platform === "win32" ? process.env[name] : undefined) ?? scope.env.get(name);
    if (fallback !== undefined) {
      scope.onOptional?.(name, Boolean(value));
      if (!value) return expand(fallback, scope);
    }
    if (value !== undefined) {
      scope.onValue(name, value);
      return value;
    }
    const subject = body.startsWith("input:")
      ? `${whole} is read from ${name}, which`
      : `The variable ${name}`;
    const hint =
      name.length > 3 ? didYouMean(name, ["userHome", ...Object.keys(fixed), ...scope.env.keys()]) : "";
    return fail(`${subject} is not set. Set it in the environment, or in .env beside the config.${hint}`);
  });
}

function fixedValues(dir: string): Record<string, string> {
  return {
    workspaceFolder: dir,
    workspaceRoot: dir,
    workspaceFolderBasename: basename(dir),
    pathSeparator: sep,
    "/": sep,
  };
}

/** A copy of `value` with every string changed. `before` is the string before it in a list. */
export function mapStrings<T>(
  value: T,
  change: (text: string, at: Path, before: string | undefined) => string,
  at: Path = [],
  before?: unknown,
): T {
  if (typeof value === "string")
    return change(value, at, typeof before === "string" ? before : undefined) as T;
  if (Array.isArray(value))
    return value.map((item, i) => mapStrings(item, change, [...at, i], value[i - 1])) as T;
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapStrings(item, change, [...at, key])]),
  ) as T;
}

/** The prefix keeps an input called "path" or "user" from picking up PATH or USER. */
export function inputVariable(id: string): string {
  return variableName(`input_${id}`);
}

/** `github-token` and `githubToken` become GITHUB_TOKEN. */
export function variableName(text: string): string {
  return text
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[\W_]+/g, "_")
    .replace(/^(?=\d)/, "_")
    .toUpperCase();
}

const HOME = /^~(?=$|[/\\])/;

export function withHome(path: string): string {
  return path.replace(HOME, () => homeDir());
}

/** The same path, in which a first ~ can only be a folder of that name. */
export function withoutHome(path: string): string {
  return path.replace(HOME, "./~");
}

export function resolvePath(base: string, path: string): string {
  return resolve(base, withHome(path));
}
