// Turns anything offered as a JSON Schema into valid draft 2020-12, with standard keywords only.
import { isContainer, isObject, type JsonObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { isPortable, modernize, READERS, readPattern, readType, saysNothing } from "./keywords.ts";
import { keyAlias } from "./names.ts";
import { createResolver } from "./refs.ts";
import {
  addBranches,
  addNote,
  cutLoops,
  DEFS,
  eachSchema,
  listOf,
  NESTING,
  type Schema,
} from "./subschemas.ts";

const MAX_DEPTH = 64;
/** Roughly in characters. It bounds the work, which references can multiply. */
const MAX_SIZE = 2_000_000;
const NODE_SIZE = 10;

/** The schema is past a limit. The message finishes the sentence "The schema ...". */
export class SchemaTooBig extends Error {}

export interface Normalized {
  /** A fresh copy, in which every $ref has the form `#/$defs/name`. */
  schema: JsonObject;
  repairs: string[];
}

/** A schema to `send` must suit the API. One to `check` with keeps every rule that can be tested here. */
export function normalize(root: JsonObject, purpose: "send" | "check"): Normalized {
  const repairs: string[] = [];
  const resolve = createResolver(root);
  const defs = new Map<Schema, { name: string; path: string }>();
  const defNames = new Set<string>();
  let size = 0;
  let rulesLost = false;

  function repair(path: string, what: string): undefined {
    repairs.push(clip(`${path}: ${what}`, 300).toWellFormed());
  }

  function lose(path: string, why: string): undefined {
    rulesLost = true;
    repair(path, `${why}, so it was left out`);
  }

  function spend(depth: number, characters = 0): void {
    size += NODE_SIZE + characters;
    if (depth > MAX_DEPTH) throw new SchemaTooBig(`is nested more than ${MAX_DEPTH} levels deep`);
    if (size > MAX_SIZE) throw new SchemaTooBig("is too large to read");
  }

  function copy(value: unknown, depth: number): unknown {
    spend(depth, typeof value === "string" ? value.length : 0);
    if (typeof value === "string") return value.toWellFormed();
    if (!isContainer(value)) return value;
    if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
    return Object.fromEntries(Object.entries(value).map(([k, v]) => [k.toWellFormed(), copy(v, depth + 1)]));
  }

  function reference(ref: unknown, path: string): string | undefined {
    const target = resolve(ref);
    if (target === undefined) return lose(path, "it points to nothing in this schema");
    let def = defs.get(target);
    if (!def) {
      const last = String(ref).split(/[/#]/).pop() || "root";
      def = { name: keyAlias(last.replace(/^_+/, ""), defNames), path: String(ref) };
      defNames.add(def.name);
      defs.set(target, def);
    }
    return DEFS + def.name;
  }

  function usablePattern(value: unknown, path: string): string | undefined {
    spend(0, typeof value === "string" ? value.length : 0);
    const pattern = readPattern(value);
    if (pattern === undefined) return lose(path, "it is not a JavaScript regular expression");
    return purpose === "check" || isPortable(pattern) ? pattern : undefined;
  }

  function nested(keyword: string, value: unknown, path: string, depth: number): unknown {
    const nesting = NESTING.get(keyword);
    if (nesting === "one") return convert(value, path, depth);
    if (nesting === "list") {
      if (listOf(value).length === 0) return lose(path, "it is not a list of schemas");
      return listOf(value).map((item, index) => convert(item, `${path}/${index}`, depth));
    }
    // PHP writes an empty map as [].
    if (Array.isArray(value) && value.length === 0) return {};
    if (!isObject(value)) return lose(path, "it is not an object");
    const entries: [string, Schema][] = [];
    for (const [given, item] of Object.entries(value)) {
      const key = keyword === "patternProperties" ? usablePattern(given, path) : given.toWellFormed();
      if (key === undefined) return undefined;
      spend(depth, key.length);
      const schema = convert(item, `${path}/${key}`, depth);
      if (isObject(schema) && repeatsKey(schema.title, key)) delete schema.title;
      entries.push([key, schema]);
    }
    return Object.fromEntries(entries);
  }

  function convert(given: unknown, path: string, depth: number): Schema {
    spend(depth);
    if (typeof given === "boolean") return given;
    if (!isObject(given)) {
      const type = readType(given);
      if (type) repair(path, "a bare type name was made into a schema");
      else lose(path, "it is not a schema");
      return type ? { type } : {};
    }
    const node = modernize(given);
    const out: JsonObject = {};
    for (const [keyword, value] of Object.entries(node)) {
      if (value === undefined || (value === null && keyword !== "const" && keyword !== "default")) continue;
      const at = `${path}/${keyword}`;
      const reader = READERS.get(keyword);
      let read: unknown;
      if (reader) {
        read = reader(copy(value, depth));
        if (read === undefined) lose(at, "its value is not valid");
      } else if (keyword === "$ref") read = reference(value, at);
      else if (keyword === "pattern") read = usablePattern(value, at);
      else if (NESTING.has(keyword) && keyword !== "$defs") read = nested(keyword, value, at, depth + 1);
      if (read !== undefined && !saysNothing(keyword, read)) out[keyword] = read;
    }
    if (node.pattern && typeof node.pattern === "string" && out.pattern === undefined) {
      addNote(out, `Must match the pattern ${node.pattern.toWellFormed()}`);
    }
    // Without its patterns, this would refuse the keys that they allowed.
    if (node.patternProperties && !out.patternProperties) delete out.additionalProperties;
    return out;
  }

  const schema = convert(root, "#", 0) as JsonObject;
  // Converting a definition may add more, and iterating a Map takes those in.
  const converted: [string, Schema][] = [];
  for (const [target, { name, path }] of defs) converted.push([name, convert(target, path, 1)]);
  if (converted.length > 0) schema.$defs = Object.fromEntries(converted);
  if (cutLoops(schema, MAX_DEPTH)) lose("#/$defs", "a $ref leads round in a circle");
  if (rulesLost && purpose === "check") eachSchema(schema, loosen);
  return { schema, repairs };
}

/** Generators title the key `user_id` "User Id". */
function repeatsKey(title: unknown, key: string): boolean {
  const letters = (text: string) => text.replace(/[\s_-]/g, "").toLowerCase();
  return typeof title === "string" && letters(title) === letters(key);
}

/** Under these keywords a lost rule makes a schema stricter, and it could then refuse a good value. */
export function loosen(node: JsonObject): void {
  if (node.oneOf) addBranches(node, "anyOf", listOf(node.oneOf));
  for (const keyword of ["oneOf", "not", "if", "maxContains", "unevaluatedProperties", "unevaluatedItems"]) {
    delete node[keyword];
  }
}
