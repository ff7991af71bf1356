// Checks a config against the schema, and keeps what is right so that later checks can run too.
import type * as z from "zod";
import { isObject, type JsonObject } from "../core/json.ts";
import { didYouMean, nearest } from "../core/text.ts";
import type { Path, Report } from "./document.ts";
import { configSchema, type Settings, serverSchema } from "./schema.ts";

const KINDS = ["command", "module", "builtin", "url"];
// What other programs call our settings.
const OTHER_NAMES = new Map([
  ["servers", "mcpServers"],
  ["instructions", "system"],
  ["prompt", "system"],
  ["cmd", "command"],
  ["arguments", "args"],
  ["transport", "type"],
  ["timeout", "timeoutSeconds"],
  ["enabled", "disabled"],
  ["tools", "includeTools"],
]);
export const TYPE_WORDS: Record<string, string> = {
  string: "text in quotes",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list in [ ]",
  object: "an object in { }",
  record: "an object in { }",
};

/** Every wrong value is reported, and left out of the result. */
export function validate(input: JsonObject, report: Report): Settings {
  for (const [name, entry] of Object.entries(isObject(input.mcpServers) ? input.mcpServers : {})) {
    if (isObject(entry)) checkKind(entry, (message) => report(["mcpServers", name], message, true));
  }
  refuseProto(input, [], report);
  let result = configSchema.safeParse(input, { reportInput: true, jitless: true });
  for (const issue of result.error?.issues ?? []) explain(issue, report);
  let rest: unknown = input;
  while (!result.success) {
    const paths = result.error.issues.flatMap((issue) => {
      const at = issue.path as Path;
      return issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...at, key]) : [at];
    });
    rest = without(rest, paths) ?? {};
    result = configSchema.safeParse(rest);
  }
  return result.data;
}

/** The schema drops this key from a list of names without a word. Among fixed settings it is merely unknown. */
function refuseProto(value: unknown, at: Path, report: Report): void {
  if (!isObject(value)) return;
  if (Object.hasOwn(value, "__proto__") && Object.keys(shapeAt(at)).length === 0)
    report([...at, "__proto__"], "JavaScript reserves this name. Choose another.", true);
  for (const [key, inner] of Object.entries(value)) refuseProto(inner, [...at, key], report);
}

function checkKind(entry: JsonObject, report: (message: string) => void): void {
  const kinds = KINDS.filter((kind) => entry[kind] !== undefined);
  if (kinds.length > 1) report(`It has ${kinds.join(" and ")}. Keep one of them.`);
  const misspelt = Object.keys(entry).some(
    (key) => !(key in serverSchema.shape) && (key === "cmd" || nearest(key, KINDS)),
  );
  if (kinds.length === 0 && !misspelt && entry.disabled !== true) {
    report("A server needs one of command, module, builtin or url.");
  }
}

/** A copy that lacks the values at `paths`. A list goes whole, and so does an object that lacks a needed key. */
function without(value: unknown, paths: Path[]): unknown {
  if (paths.length === 0) return value;
  if (!isObject(value) || paths.some(([key]) => key === undefined || value[key] === undefined))
    return undefined;
  const below = new Map<unknown, Path[]>(Object.keys(value).map((key) => [key, []]));
  for (const [key, ...rest] of paths) below.get(key)?.push(rest);
  const entries = Object.entries(value).map(([key, inner]) => [key, without(inner, below.get(key) ?? [])]);
  return Object.fromEntries(entries.filter(([, inner]) => inner !== undefined));
}

// No message repeats a value, since it may be a secret.
function explain(issue: z.core.$ZodIssue, report: Report): void {
  const at = issue.path as Path;
  const { input } = issue;
  if (issue.code === "unrecognized_keys") {
    for (const key of issue.keys) {
      const value = isObject(input) ? input[key] : undefined;
      const isServer =
        at.length === 0 && isObject(value) && KINDS.some((kind) => typeof value[kind] === "string");
      const advice = isServer ? ' A server belongs in "mcpServers".' : suggestion(key, at);
      report([...at, key], `Unknown setting.${advice}`, true);
    }
  } else if (issue.code === "invalid_type") {
    const wanted = TYPE_WORDS[issue.expected] ?? issue.expected;
    report(at, input === undefined ? `It is missing. Give ${wanted}.` : `It must be ${wanted}.${fix(issue)}`);
  } else if (issue.code === "invalid_value") {
    const values = issue.values.map(String);
    report(
      at,
      `It must be one of ${values.join(", ")}.${typeof input === "string" ? didYouMean(input, values) : ""}`,
    );
  } else if (issue.code === "too_small") {
    const bound = `${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
    report(at, issue.origin === "string" ? "It cannot be empty." : `It must be ${bound}.`);
  } else if (issue.code === "too_big") {
    report(at, `It must be at most ${issue.maximum}.`);
  } else if (issue.code === "invalid_union") {
    report(at, "It must be true, false or a list of tool names.");
  } else if (issue.code === "invalid_key") {
    report(at, "A name cannot be empty.", true);
  } else {
    report(at, `${issue.message}.`);
  }
}

function fix({ expected, input }: z.core.$ZodIssueInvalidType): string {
  if (input === null) return " Leave it out to get the default.";
  if (expected === "string" && typeof input !== "object") return " Put quotes round it.";
  if (typeof input !== "string") return "";
  if (expected === "array") return ' Write ["one", "two"], with one item for each.';
  return /^(true|false|[\d.]+)$/.test(input) ? " Take the quotes off." : "";
}

function suggestion(key: string, at: Path): string {
  const here = Object.keys(shapeAt(at));
  // The right key in the wrong place.
  const homes = [[], ["permissions"], ["limits"], ["context"], ["retry"], ["mcpServers", "NAME"]];
  const home = homes.find((path) => Object.hasOwn(shapeAt(path), key));
  if (home) return ` It belongs ${home.length > 0 ? `in ${home.join(".")}` : "at the top level"}.`;
  const near =
    [OTHER_NAMES.get(key.toLowerCase())].find((name) => name && here.includes(name)) ??
    nearest(key, here) ??
    here.find((name) => key.toLowerCase().startsWith(name.toLowerCase()));
  return near ? ` Did you mean "${near}"?` : ` The settings here are ${here.join(", ")}.`;
}

interface Def {
  innerType?: z.ZodType;
  valueType?: z.ZodType;
  shape?: Record<string, z.ZodType>;
}

/** The settings that the object at `at` may hold. */
export function shapeAt(at: Path, schema: z.ZodType = configSchema): Record<string, z.ZodType> {
  const { innerType, valueType, shape = {} } = schema.def as Def;
  if (innerType) return shapeAt(at, innerType);
  const [step, ...rest] = at;
  if (step === undefined) return shape;
  const next = valueType ?? (Object.hasOwn(shape, step) ? shape[step] : undefined);
  return next ? shapeAt(rest, next) : {};
}
