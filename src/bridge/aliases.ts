// Gives legal names to the property keys that the API refuses, and maps arguments back.
import { isContainer, isObject, type JsonObject } from "../core/json.ts";
import { isLegalKey, keyAlias } from "./names.ts";
import { addNote, branchesOf, eachSchema, listOf, mapOf, refTarget } from "./subschemas.ts";

const KEYED = ["properties", "dependentRequired", "dependentSchemas"];

/** Renames keys in a normalized schema, in place, and gives each real key's alias. */
export function aliasKeys(schema: JsonObject): Map<string, string> {
  const aliases = new Map<string, string>();
  const illegal = new Set<string>();
  eachSchema(schema, (node) => {
    for (const key of Object.keys(mapOf(node.properties))) if (!isLegalKey(key)) illegal.add(key);
  });
  if (illegal.size === 0) return aliases;

  const taken = new Set<string>();
  eachSchema(schema, (node) => {
    for (const key of keysNamedBy(node)) taken.add(key);
  });
  for (const key of illegal) {
    const alias = keyAlias(key, taken);
    taken.add(alias);
    aliases.set(key, alias);
  }
  const rename = (key: unknown) => aliases.get(String(key)) ?? String(key);
  eachSchema(schema, (node) => {
    for (const [key, property] of Object.entries(mapOf(node.properties))) {
      if (aliases.has(key) && isObject(property)) addNote(property, `Sent as ${JSON.stringify(key)}.`);
    }
    if (node.required) node.required = listOf(node.required).map(rename);
    for (const keyword of KEYED.filter((it) => node[it])) {
      const entries = Object.entries(mapOf(node[keyword]));
      node[keyword] = Object.fromEntries(
        entries.map(([key, value]) => [rename(key), Array.isArray(value) ? value.map(rename) : value]),
      );
    }
  });
  return aliases;
}

/** Follows the schema, so that free-form data keeps a key that only looks like an alias. */
export function restoreKeys(input: JsonObject, root: JsonObject, aliases: Map<string, string>): JsonObject {
  const realKeys = new Map([...aliases].map(([key, alias]) => [alias, key]));

  function restore(value: unknown, schemas: unknown[]): unknown {
    if (!isContainer(value)) return value;
    const nodes = applicable(schemas, root);
    if (nodes.length === 0) return value;
    if (Array.isArray(value)) {
      const itemSchemas = (index: number) =>
        nodes.flatMap((node) => [
          listOf(node.prefixItems)[index] ?? node.items ?? node.unevaluatedItems,
          node.contains,
        ]);
      return value.map((item, index) => restore(item, itemSchemas(index)));
    }
    const named = new Set(nodes.flatMap(keysNamedBy));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => {
        const shown = aliases.get(key) ?? key;
        const inner = nodes.flatMap((node) => propertySchemas(node, shown));
        const real = named.has(key) ? (realKeys.get(key) ?? key) : key;
        // Given under both names, neither value may replace the other.
        return [Object.hasOwn(value, real) ? key : real, restore(item, inner)];
      }),
    );
  }

  return restore(input, [root]) as JsonObject;
}

function keysNamedBy(node: JsonObject): string[] {
  const needed = [...listOf(node.required), ...Object.values(mapOf(node.dependentRequired)).flat()];
  return [...KEYED.flatMap((keyword) => Object.keys(mapOf(node[keyword]))), ...needed.map(String)];
}

function propertySchemas(node: JsonObject, key: string): unknown[] {
  const properties = mapOf(node.properties);
  if (Object.hasOwn(properties, key)) return [properties[key]];
  return [
    node.additionalProperties,
    node.unevaluatedProperties,
    ...Object.values(mapOf(node.patternProperties)),
  ];
}

/** Every schema that may describe the same value as `schemas` do. */
function applicable(schemas: unknown[], root: JsonObject): JsonObject[] {
  const nodes = new Set(schemas.filter(isObject));
  for (const node of nodes) {
    for (const next of [refTarget(node, root), ...branchesOf(node)].filter(isObject)) nodes.add(next);
  }
  return [...nodes];
}
