// Where schemas nest in draft 2020-12, and walks over a schema that normalize() has produced.
import { isObject, type JsonObject } from "../core/json.ts";

export type Schema = JsonObject | boolean;

export const DEFS = "#/$defs/";

/** Whether a keyword holds one schema, a list of them, or a map of them. */
export const NESTING = new Map<string, "one" | "list" | "map">([
  ["properties", "map"],
  ["patternProperties", "map"],
  ["dependentSchemas", "map"],
  ["$defs", "map"],
  ["allOf", "list"],
  ["anyOf", "list"],
  ["oneOf", "list"],
  ["prefixItems", "list"],
  ["items", "one"],
  ["contains", "one"],
  ["additionalProperties", "one"],
  ["propertyNames", "one"],
  ["unevaluatedItems", "one"],
  ["unevaluatedProperties", "one"],
  ["not", "one"],
  ["if", "one"],
  ["then", "one"],
  ["else", "one"],
]);

export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const mapOf = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** Calls `visit` on every schema in `schema`, the inner ones first. It may edit the one that it is given. */
export function eachSchema(schema: unknown, visit: (node: JsonObject) => void): void {
  if (!isObject(schema)) return;
  for (const [keyword, value] of Object.entries(schema)) {
    const nesting = NESTING.get(keyword);
    if (nesting === "one") eachSchema(value, visit);
    else if (nesting) for (const child of Object.values(value as object)) eachSchema(child, visit);
  }
  visit(schema);
}

export function refTarget(node: JsonObject, root: JsonObject): unknown {
  return typeof node.$ref === "string" ? mapOf(root.$defs)[node.$ref.slice(DEFS.length)] : undefined;
}

/** The schemas written in `node` that judge the same value as it does. */
export function branchesOf(node: JsonObject): JsonObject[] {
  const lists = [node.allOf, node.anyOf, node.oneOf, Object.values(mapOf(node.dependentSchemas))];
  return [...lists.flat(), node.not, node.if, node.then, node.else].filter(isObject);
}

/** Cuts each $ref that leads back to itself with no step into the value, and says whether there was one. */
export function cutLoops(root: JsonObject, maxDepth: number): boolean {
  const open = new Set<unknown>();
  const finished = new Set<unknown>();
  let cut = false;
  function visit(node: unknown): void {
    if (!isObject(node) || finished.has(node)) return;
    open.add(node);
    const target = refTarget(node, root);
    if (open.has(target) || (target !== undefined && open.size > maxDepth)) cut = delete node.$ref;
    else visit(target);
    branchesOf(node).forEach(visit);
    open.delete(node);
    finished.add(node);
  }
  Object.values(mapOf(root.$defs)).forEach(visit);
  return cut;
}

export function addNote(node: JsonObject, note: string): void {
  node.description = node.description ? `${node.description}\n${note}` : note;
}

/** Adds a list of schemas under `keyword`, by way of `allOf` if the keyword is in use. */
export function addBranches(node: JsonObject, keyword: "anyOf" | "allOf", branches: unknown[]): void {
  if (keyword === "allOf") node.allOf = [...listOf(node.allOf), ...branches];
  else if (node.anyOf) addBranches(node, "allOf", [{ anyOf: branches }]);
  else node.anyOf = branches;
}

/** Removes the definitions that nothing in `root` reaches. */
export function dropUnusedDefs(root: JsonObject): JsonObject {
  const { $defs, ...body } = root;
  const used = new Set<unknown>([body]);
  for (const schema of used) eachSchema(schema, (node) => used.add(refTarget(node, root)));
  const kept = Object.entries(mapOf($defs)).filter(([, schema]) => used.has(schema));
  return kept.length > 0 ? { ...body, $defs: Object.fromEntries(kept) } : body;
}
