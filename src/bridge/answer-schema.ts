// Turns a user's JSON Schema into one that structured output accepts. Check the answer against the original.
import { isObject, type JsonObject } from "../core/json.ts";
import { impliedType, inline } from "./inline.ts";
import { normalize, SchemaTooBig } from "./normalize.ts";
import { addNote, eachSchema, listOf, mapOf } from "./subschemas.ts";

const MAX_DEPTH = 32;
const MAX_NODES = 10_000;
const MAX_OPTIONAL = 24;
const MAX_UNIONS = 16;
const FORMATS = /^(date-time|time|date|duration|email|hostname|uri|ipv4|ipv6|uuid)$/;
const SCALARS = ["string", "number", "boolean", "null"];

/** The schema has a shape that structured output cannot express. */
class NoEquivalent extends Error {}

/** Rules that the API cannot enforce are told to the model in descriptions. Undefined if a shape has no equivalent. */
export function answerSchema(original: JsonObject): JsonObject | undefined {
  try {
    const schema = convertRoot(normalize(original, "send").schema);
    return isTooComplex(schema) ? undefined : schema;
  } catch (error) {
    if (error instanceof SchemaTooBig || error instanceof NoEquivalent) return undefined;
    throw error;
  }
}

function convertRoot(root: JsonObject): JsonObject {
  let nodes = 0;

  function count(depth: number): true {
    // A schema that refers to itself ends here too.
    if (depth > MAX_DEPTH || ++nodes > MAX_NODES) throw new NoEquivalent();
    return true;
  }

  function convert(schema: unknown, depth: number): JsonObject {
    count(depth);
    const { anyOf, oneOf, title, description, ...node } = inline(schema, root, (_, inner) =>
      count(depth + inner),
    );
    const out: JsonObject = { ...(title ? { title } : {}), ...(description ? { description } : {}) };
    // The API wants a type everywhere.
    const types = [node.type ?? impliedType(node) ?? SCALARS].flat();
    // The API wants anyOf to stand alone, so what stood beside it goes into each branch.
    let branches = listOf(anyOf ?? oneOf)
      .filter(Boolean)
      .map((branch) => ({ allOf: [branch, node] }));
    if (branches.length === 0 && types.length > 1 && (types.includes("object") || types.includes("array"))) {
      branches = types.map((type) => ({ allOf: [{ type }, node] }));
    }
    if (branches.length > 0) return { ...out, anyOf: branches.map((it) => convert(it, depth + 1)) };

    const { type, properties, required, additionalProperties, items, ...rules } = node;
    const literals = "const" in rules ? [rules.const] : listOf(rules.enum);
    if (literals.length > 0 && literals.every((it) => it === null || typeof it !== "object")) {
      // A type that the values do not have would leave no valid answer.
      return {
        ...out,
        ...(literals.every((it) => (it === null ? "null" : typeof it) === type) ? { type } : {}),
        enum: literals,
      };
    }
    out.type = types.length === 1 ? types[0] : types;
    if (out.type === "object") Object.assign(out, closedObject(node, depth));
    if (out.type === "array" && isObject(items) && !rules.prefixItems) out.items = convert(items, depth + 1);
    for (const [keyword, value] of Object.entries(rules)) {
      if (isEnforced(keyword, value, out.type)) out[keyword] = value;
      else addNote(out, `${keyword}: ${JSON.stringify(value)}`);
    }
    return out;
  }

  function closedObject(node: JsonObject, depth: number): JsonObject {
    const schemas = new Map(Object.entries(mapOf(node.properties)).filter(([, schema]) => schema !== false));
    const required = listOf(node.required).map(String);
    for (const key of required) if (!schemas.has(key)) schemas.set(key, node.additionalProperties);
    if (schemas.size === 0 && (node.additionalProperties !== false || node.patternProperties)) {
      // Closed, this object could only come back empty.
      throw new NoEquivalent();
    }
    const properties = [...schemas].map(([key, it]) => [key, convert(it, depth + 1)]);
    return { properties: Object.fromEntries(properties), required, additionalProperties: false };
  }

  return convert(root, 0);
}

/** The API refuses a schema past these counts, since its grammar would take too long to build. */
function isTooComplex(schema: JsonObject): boolean {
  let [optional, unions] = [0, 0];
  eachSchema(schema, ({ properties, required, anyOf, type }) => {
    optional += Object.keys(mapOf(properties)).filter((key) => !listOf(required).includes(key)).length;
    if (anyOf || Array.isArray(type)) unions++;
  });
  return optional > MAX_OPTIONAL || unions > MAX_UNIONS;
}

function isEnforced(keyword: string, value: unknown, type: unknown): boolean {
  if (keyword === "minItems") return type === "array" && value === 1;
  return keyword === "format" && type === "string" && FORMATS.test(String(value));
}
