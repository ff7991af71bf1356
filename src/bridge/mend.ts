// Mends the slips in a call's arguments that can have only one meaning.
import { ExactNumber } from "../core/exact-number.ts";
import { isObject, type JsonObject, rounded } from "../core/json.ts";
import { flawOf, isTooDeep, parseJson } from "./foreign-json.ts";
import { simpleSchema } from "./simple-schema.ts";
import { listOf, mapOf } from "./subschemas.ts";

/** For arguments that fail their check, and only to be used if the result passes it. */
export function mendArguments(input: unknown, schema: JsonObject): unknown {
  const simple = simpleSchema(schema);
  return isTooDeep(input) ? input : mend(wrapped(input, simple), simple);
}

/** The fields of a tool's one argument, or of one item in it, given as if they were the arguments. */
function wrapped(input: unknown, { properties }: JsonObject): unknown {
  const [only, another] = Object.entries(mapOf(properties));
  if (!only || another || !isObject(input) || Object.hasOwn(input, only[0])) return input;
  const [name, field] = [only[0], mapOf(only[1])];
  const inner = mapOf(mapOf(field.items ?? field).properties);
  const keys = Object.keys(input);
  if (keys.length === 0 || !keys.every((key) => Object.hasOwn(inner, key))) return input;
  return { [name]: field.items ? [input] : input };
}

function mend(value: unknown, schema: JsonObject): unknown {
  const forms = formsOf(schema);
  const fitting = (it: unknown) => forms.filter((form) => admits(form, it));
  // An object, list, number or boolean that was sent as its JSON, where no string is allowed.
  if (typeof value === "string" && fitting(value).length === 0) {
    const parsed = parseJson(value);
    const same = typeof parsed !== "number" || String(parsed) === value;
    const usable = parsed !== undefined && typeof parsed !== "string" && same && !flawOf(parsed, value);
    return usable && fitting(parsed).length > 0 ? mend(parsed, schema) : value;
  }
  const [form, another] = fitting(value);
  if (!form || another) return value;
  if (Array.isArray(value)) return value.map((item) => mend(item, mapOf(form.items)));
  if (!isObject(value)) return value;
  const properties = mapOf(form.properties);
  const entries = Object.entries(value).flatMap(([key, inner]) => {
    const field = mapOf(Object.hasOwn(properties, key) ? properties[key] : form.additionalProperties);
    const leftOut =
      inner === null &&
      !listOf(form.required).includes(key) &&
      !formsOf(field).some((it) => admits(it, null));
    return leftOut ? [] : [[key, mend(inner, field)]];
  });
  return Object.fromEntries(entries);
}

function formsOf(schema: JsonObject): JsonObject[] {
  return schema.anyOf ? listOf(schema.anyOf).map(mapOf).flatMap(formsOf) : [schema];
}

function admits(form: JsonObject, given: unknown): boolean {
  const value = given instanceof ExactNumber ? Number(given.text) : given;
  const kindOf = (it: unknown) => (it === null ? "null" : Array.isArray(it) ? "array" : typeof it);
  const kinds = form.enum ? listOf(rounded(form.enum)).map(kindOf) : [form.type ?? kindOf(value)].flat();
  return kinds.includes(kindOf(value)) || (Number.isInteger(value) && kinds.includes("integer"));
}
