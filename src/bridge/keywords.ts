// The keywords of draft 2020-12 that hold plain values, and the older spellings that mean the same.
import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject, rounded } from "../core/json.ts";
import { listOf } from "./subschemas.ts";

/** Gives the value in a valid form, or undefined if there is none. */
type Reader = (value: unknown) => unknown;

const TYPES = new Map([
  ...["string", "number", "integer", "boolean", "object", "array", "null"].map((t) => [t, t] as const),
  ...Object.entries({ str: "string", int: "integer", long: "integer", float: "number", double: "number" }),
  ...Object.entries({ bool: "boolean", dict: "object", list: "array", none: "null" }),
]);

const text: Reader = (value) => (typeof value === "string" ? value : undefined);
const flag: Reader = (value) => (typeof value === "boolean" ? value : undefined);
const any: Reader = (value) => value;

function number(value: unknown): number | undefined {
  const read = typeof value === "string" && value.trim() ? Number(value) : rounded(value);
  return typeof read === "number" && Number.isFinite(read) ? read : undefined;
}

function count(value: unknown): number | undefined {
  const read = number(value) ?? -1;
  return Number.isInteger(read) && read >= 0 ? read : undefined;
}

function names(value: unknown): string[] | undefined {
  return Array.isArray(value) ? [...new Set(value.filter((name) => typeof name === "string"))] : undefined;
}

export function readType(value: unknown): string | string[] | undefined {
  const given = Array.isArray(value) ? value : [value];
  const read = given.map((type) => (typeof type === "string" ? TYPES.get(type.toLowerCase()) : undefined));
  const types = [...new Set(read)];
  if (!types.every((type) => type !== undefined)) return undefined;
  return types.length > 1 ? types : types[0];
}

function choices(value: unknown): unknown[] | undefined {
  const unique = new Map(listOf(value).map((choice) => [JSON.stringify(choice), choice]));
  return unique.size > 0 ? [...unique.values()] : undefined;
}

function namesByKey(value: unknown): JsonObject | undefined {
  if (!isObject(value)) return undefined;
  return Object.fromEntries(Object.entries(value).map(([key, list]) => [key, names(list) ?? []]));
}

export const READERS = new Map<string, Reader>(
  Object.entries({
    type: readType,
    enum: choices,
    const: any,
    required: names,
    dependentRequired: namesByKey,
    minimum: number,
    maximum: number,
    exclusiveMinimum: number,
    exclusiveMaximum: number,
    multipleOf: (value) => ((number(value) ?? 0) > 0 ? number(value) : undefined),
    minLength: count,
    maxLength: count,
    minItems: count,
    maxItems: count,
    minContains: count,
    maxContains: count,
    minProperties: count,
    maxProperties: count,
    uniqueItems: flag,
    title: text,
    description: text,
    format: text,
    contentEncoding: text,
    contentMediaType: text,
    default: any,
    examples: (value) => (Array.isArray(value) ? value : [value]),
    deprecated: flag,
    readOnly: flag,
    writeOnly: flag,
  } satisfies Record<string, Reader>),
);

/** For each keyword, the value that says the same as leaving it out. Generators write many of these. */
const IDLE = new Map<string, unknown>([
  ...["title", "description", "format", "pattern"].map((keyword) => [keyword, ""] as const),
  ...["uniqueItems", "deprecated", "readOnly", "writeOnly"].map((keyword) => [keyword, false] as const),
  ...["minLength", "minItems", "minProperties"].map((keyword) => [keyword, 0] as const),
  ...["required", "examples"].map((keyword) => [keyword, []] as const),
  ["minimum", Number.MIN_SAFE_INTEGER],
  ["maximum", Number.MAX_SAFE_INTEGER],
  ["propertyNames", { type: "string" }],
]);

export function saysNothing(keyword: string, value: unknown): boolean {
  const idle = IDLE.get(keyword);
  return typeof idle === "object" ? isDeepStrictEqual(idle, value) : idle === value;
}

/** Rewrites the forms of drafts 3 to 2019-09 and OpenAPI 3.0 in one schema, but not in those below it. */
export function modernize(schema: JsonObject): JsonObject {
  const node = { ...schema };
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (node[exclusive] === true) [node[exclusive], node[bound]] = [node[bound], undefined];
    else if (node[exclusive] === false) node[exclusive] = undefined;
  }
  if (Array.isArray(node.items)) [node.prefixItems, node.items] = [node.items, node.additionalItems];
  if (isObject(node.dependencies)) {
    const entries = Object.entries(node.dependencies);
    const lists = entries.filter(([, value]) => Array.isArray(value));
    const schemas = entries.filter(([, value]) => !Array.isArray(value));
    if (lists.length > 0) node.dependentRequired ??= Object.fromEntries(lists);
    if (schemas.length > 0) node.dependentSchemas ??= Object.fromEntries(schemas);
  }
  if (typeof node.required === "boolean") node.required = undefined;
  if (isObject(node.properties)) {
    const marked = Object.entries(node.properties).filter(([, it]) => isObject(it) && it.required === true);
    if (marked.length > 0) node.required = [...listOf(node.required), ...marked.map(([key]) => key)];
  }
  if (node.nullable === true) {
    if (node.type) node.type = [node.type, "null"].flat();
    if (Array.isArray(node.enum)) node.enum = [...node.enum, null];
  }
  if (node.example !== undefined) node.examples ??= [node.example];
  node.description ??= node.markdownDescription;
  node.$ref ??= node.$dynamicRef ?? node.$recursiveRef;
  return node;
}

/** The pattern as a Unicode regular expression, which is how validators read it, if it can be one. */
export function readPattern(value: unknown): string | undefined {
  if (typeof value !== "string" || !value.isWellFormed()) return undefined;
  // Needless escapes such as \_ and \@ are common, and are errors in Unicode mode.
  const respelled = () =>
    value.replace(/\\(.)/g, (whole, char: string) =>
      /[ !"#%&',:;<=>@_`~-]/.test(char) ? `\\x${char.charCodeAt(0).toString(16)}` : whole,
    );
  return compiles(value) ? value : [respelled()].find(compiles);
}

function compiles(pattern: string): boolean {
  try {
    new RegExp(pattern, "u");
    return true;
  } catch {
    return false;
  }
}

/** The API's regular expressions are not JavaScript's, so only what all common engines read is sent. */
export function isPortable(pattern: string): boolean {
  return !/\(\?[^:]|\\[pPkc\d]|\\u\{|\\u[dD][89a-fA-F]|\[\^?\]/.test(pattern);
}
