// The API wants a plain object at the root of a schema, so unions and references there are merged into one.
import { isObject, type JsonObject, stringifyExact } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { SchemaTooBig } from "./normalize.ts";
import { dropUnusedDefs, listOf, mapOf, refTarget } from "./subschemas.ts";

const MAX_LEVELS = 32;
const MAX_WORK = 4_000_000;
const MAX_RULE_LENGTH = 1500;

interface Flat {
  /** The keywords that need no merging. */
  rest: JsonObject;
  properties: Map<string, unknown>;
  required: Set<unknown>;
  /** In words, what the merged schema no longer says. */
  rules: string[];
}

export function needsFlattening(root: JsonObject): boolean {
  return Boolean(root.$ref || root.allOf || root.anyOf || root.oneOf);
}

/** Takes a normalized schema, and leaves it as it is. `rule` puts into words what merging loses. */
export function flattenRoot(root: JsonObject): { schema: JsonObject; rule: string } {
  const done = new Map<unknown, Flat>();
  let work = 0;

  function flatten(node: unknown, level: number): Flat {
    const empty = { rest: {}, properties: new Map(), required: new Set(), rules: [] };
    if (!isObject(node) || level > MAX_LEVELS) return empty;
    const known = done.get(node);
    if (known) return known;
    const { $ref, allOf, anyOf, oneOf, properties, required, ...rest } = node;
    const below = (child: unknown) => {
      const part = flatten(child, level + 1);
      // References can double the work at every level.
      work += JSON.stringify([[...part.properties], [...part.required], part.rules]).length;
      if (work > MAX_WORK) throw new SchemaTooBig("has unions at its root that are too large to merge");
      return part;
    };
    const union = (list: unknown, howMany: string) =>
      either(listOf(list).filter(allowsObject).map(below), howMany);
    const flat = both([
      {
        rest,
        properties: new Map(Object.entries(mapOf(properties))),
        required: new Set(listOf(required)),
        rules: [],
      },
      ...[refTarget(node, root), ...listOf(allOf)].map(below),
      union(anyOf, "at least one"),
      union(oneOf, "exactly one"),
    ]);
    done.set(node, flat);
    return flat;
  }

  const { rest, properties, required, rules } = flatten(root, 0);
  const schema: JsonObject = { ...rest, properties: Object.fromEntries(properties) };
  if (required.size > 0) schema.required = [...required];
  return { schema: dropUnusedDefs(schema), rule: clip(rules.join("\n"), MAX_RULE_LENGTH) };
}

function allowsObject(schema: unknown): boolean {
  return isObject(schema) ? [schema.type ?? "object"].flat().includes("object") : schema === true;
}

function both(parts: Flat[]): Flat {
  const rest: JsonObject = Object.assign({}, ...parts.map((part) => part.rest).reverse());
  const properties = mergeProperties(parts, "allOf");
  // This judged keys by subschemas that are now gone.
  delete rest.unevaluatedProperties;
  if (parts.filter((part) => part.rest.patternProperties).length > 1) delete rest.additionalProperties;
  const required = new Set(parts.flatMap((part) => [...part.required]));
  return { rest, properties, required, rules: [...new Set(parts.flatMap((part) => part.rules))] };
}

function either(branches: Flat[], howMany: string): Flat {
  const [first, ...others] = branches;
  if (first && others.length === 0) return first;
  const required = [...(first?.required ?? [])].filter((key) => others.every((it) => it.required.has(key)));
  const forms = branches.map((branch, index) => `(${index + 1}) ${describe(branch)}`).join("; ");
  const rules = first ? [clip(`The arguments must fit ${howMany} of: ${forms}.`, MAX_RULE_LENGTH)] : [];
  return { rest: {}, properties: mergeProperties(branches, "anyOf"), required: new Set(required), rules };
}

function mergeProperties(parts: Flat[], keyword: "allOf" | "anyOf"): Map<string, unknown> {
  const found = new Map<string, Map<string, unknown>>();
  for (const { properties } of parts) {
    for (const [key, schema] of properties) {
      found.set(key, (found.get(key) ?? new Map()).set(JSON.stringify(schema), schema));
    }
  }
  const merged = new Map<string, unknown>();
  for (const [key, variants] of found) {
    const schemas = [...variants.values()];
    merged.set(key, schemas.length === 1 ? schemas[0] : { [keyword]: schemas });
  }
  return merged;
}

function describe({ rest, properties, required, rules }: Flat): string {
  const withValue = (key: unknown) => {
    const schema = mapOf(properties.get(String(key)));
    const values = "const" in schema ? [schema.const] : listOf(schema.enum);
    const shown = values.map((value) => stringifyExact(value)).join(" or ");
    return values.length > 0 && values.length <= 3 ? `${key} = ${shown}` : String(key);
  };
  const optional = [...properties.keys()].filter((key) => !required.has(key));
  const words = [
    required.size > 0 && `give ${[...required].map(withValue).join(" and ")}`,
    optional.length > 0 && `optionally ${optional.map(withValue).join(", ")}`,
    rest.not && `not ${JSON.stringify(rest.not)}`,
    (rest.description ?? rest.title) && `"${rest.description ?? rest.title}"`,
    ...rules.map((rule) => `[${rule}]`),
  ];
  return words.filter(Boolean).join(", ") || "nothing more";
}
