// A tool's schema in the few keywords that local servers read. llama.cpp makes a grammar of it, and drops that
// grammar or the request over a pattern or a long bound; Ollama shows the model nothing for $ref and oneOf.
import { isObject, type JsonObject, stringifyExact } from "../core/json.ts";
import { parseExact } from "../core/json-text.ts";
import { clip } from "../core/text.ts";
import { impliedType, inline } from "./inline.ts";
import { addNote, listOf, mapOf } from "./subschemas.ts";

const ANY = ["string", "number", "boolean", "object", "array", "null"];
/** Past these, a part is described as any value. Arguments are checked against the original all the same. */
const MAX_DEPTH = 12;
const MAX_NODES = 2000;
/** Rules that the model is told in words. */
const TOLD = /^(default|format|pattern|(min|max)(imum|Length|Items)|exclusive(Min|Max)imum|multipleOf)$/;

const made = new WeakMap<object, JsonObject>();

/** `root` is a schema as bridgeTool() gives it. */
export function simpleSchema(root: JsonObject): JsonObject {
  let nodes = 0;

  /** `above` holds the definitions that this one is inside of, so that a recursive one is spelled out once. */
  function simplify(schema: unknown, above: Set<unknown>, depth: number): JsonObject {
    const path = new Set(above);
    let recursive: JsonObject | undefined;
    const enter = (part: JsonObject) => {
      if (!path.has(part) && ++nodes < MAX_NODES) return Boolean(path.add(part));
      recursive = part;
      return false;
    };
    const { anyOf, oneOf, description, ...node } = inline(schema, root, enter);
    const out: JsonObject = description ? { description } : {};
    if (depth > MAX_DEPTH || ++nodes > MAX_NODES) return { type: ANY, ...out };
    const inner = (child: unknown) => simplify(child, path, depth + 1);
    const { type, enum: choices, const: only, properties, required, additionalProperties, items } = node;
    for (const [keyword, value] of Object.entries(node)) {
      // zod writes the bounds of a safe integer on every integer.
      if (TOLD.test(keyword) && value !== null && Math.abs(Number(value)) !== Number.MAX_SAFE_INTEGER)
        addNote(
          out,
          `${keyword}: ${clip(typeof value === "string" && value ? value : stringifyExact(value), 200)}`,
        );
    }

    const shared = { type, properties, required, items };
    const branches = listOf(anyOf ?? oneOf)
      .filter(Boolean)
      .map((branch) => inner({ allOf: [branch, parseExact(stringifyExact(shared))] }));
    if (branches.length > 0) return union(branches, out);

    const literals = "const" in node ? [only] : listOf(choices);
    const own = type ?? impliedType(node) ?? recursive?.type;
    if (literals.length > 0) return { ...(own ? { type: own } : {}), ...out, enum: literals };
    const simple: JsonObject = { type: own ?? ANY, ...out };
    const fields = Object.entries(mapOf(properties)).filter(([, field]) => field !== false);
    // A grammar takes an empty list of properties to allow none.
    if (fields.length > 0 || depth === 0)
      simple.properties = Object.fromEntries(fields.map(([key, field]) => [key, inner(field)]));
    if (listOf(required).length > 0) simple.required = required;
    if (isObject(additionalProperties) && Object.keys(additionalProperties).length > 0)
      simple.additionalProperties = inner(additionalProperties);
    else if (additionalProperties || node.patternProperties) simple.additionalProperties = true;
    const members = [...listOf(node.prefixItems), ...(items ? [items] : [])];
    if (members.length > 0) simple.items = union(members.map(inner), {});
    return simple;
  }

  const simple = made.get(root) ?? simplify(root, new Set(), 0);
  made.set(root, simple);
  return simple;
}

/** "This, or null" is the usual union, and chat templates show a list of types better than anyOf. */
function union(branches: JsonObject[], outer: JsonObject): JsonObject {
  const [only, ...others] = branches.filter((branch) => branch.type !== "null");
  const nullable = only && branches.length > 1;
  if (!only || others.length > 0 || (nullable && (only.enum || only.anyOf)))
    return { ...outer, anyOf: branches };
  const description = [outer.description, only.description].filter(Boolean).join("\n");
  return {
    ...only,
    ...(nullable && { type: [...new Set([only.type, "null"].flat())] }),
    ...(description && { description }),
  };
}
