// Takes into a schema what its `$ref` and `allOf` add, for readers that take neither.
import { isObject, type JsonObject } from "../core/json.ts";
import { listOf, mapOf, refTarget } from "./subschemas.ts";

/** `enter` is called for each part taken in, and may throw or refuse it. `root` must be normalized. */
export function inline(
  schema: unknown,
  root: JsonObject,
  enter: (part: JsonObject, depth: number) => boolean,
  depth = 0,
): JsonObject {
  const { $ref, $defs, allOf, ...own } = mapOf(schema);
  return [refTarget(mapOf(schema), root), ...listOf(allOf)]
    .filter(isObject)
    .reduce(
      (merged, part) => (enter(part, depth) ? merge(merged, inline(part, root, enter, depth + 1)) : merged),
      own,
    );
}

function merge(first: JsonObject, second: JsonObject): JsonObject {
  const merged = { ...second, ...first };
  if (first.required && second.required)
    merged.required = [...new Set([first.required, second.required].flat())];
  if (first.properties && second.properties) {
    const properties = new Map(Object.entries(mapOf(second.properties)));
    for (const [key, schema] of Object.entries(mapOf(first.properties))) {
      properties.set(key, properties.has(key) ? { allOf: [schema, properties.get(key)] } : schema);
    }
    merged.properties = Object.fromEntries(properties);
  }
  return merged;
}

export function impliedType(node: JsonObject): "object" | "array" | undefined {
  if (node.properties || node.required || node.additionalProperties) return "object";
  return node.items || node.prefixItems ? "array" : undefined;
}
