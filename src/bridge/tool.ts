// Turns one entry of a server's tool list into a definition that the API accepts, or says why it cannot.
import { isObject, type JsonObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { aliasKeys, restoreKeys } from "./aliases.ts";
import { flattenRoot, needsFlattening } from "./flatten.ts";
import { isTooDeep } from "./foreign-json.ts";
import { normalize, SchemaTooBig } from "./normalize.ts";
import { mapOf } from "./subschemas.ts";
import { checkValue } from "./validate.ts";

const MAX_NAME_LENGTH = 1024;
const MAX_DESCRIPTION_LENGTH = 32_000;
const MAX_SCHEMA_LENGTH = 256_000;

export interface BridgedTool {
  /** The server's own name for it. */
  name: string;
  description: string;
  /** What the API accepts. */
  inputSchema: JsonObject;
  /** As the server claims, which counts only if the server is trusted. */
  readOnly: boolean;
  original: { description: string; inputSchema: JsonObject };
  /** What had to change, where and why. */
  repairs: string[];
  /** Maps aliased keys back, at any depth. The server's own keys pass too. */
  toServerArgs(input: unknown): JsonObject;
  /** What is wrong with arguments from `toServerArgs` by the original schema, if anything. */
  check(args: unknown): Promise<string | undefined>;
}

export function bridgeTool(raw: unknown): BridgedTool | { name?: string; problem: string } {
  if (!isObject(raw)) return { problem: "its entry in the tool list is not an object" };
  const { name } = raw;
  if (typeof name !== "string" || name === "") return { problem: "it has no name" };
  if (name.length > MAX_NAME_LENGTH) {
    return { name: clip(name, 80), problem: `its name is longer than ${MAX_NAME_LENGTH} characters` };
  }
  const schema = raw.inputSchema ?? {};
  if (!isObject(schema)) return { name, problem: "its inputSchema is not an object" };
  // Also under keywords that are dropped, since the original is kept and hashed.
  if (isTooDeep(schema)) return { name, problem: "its inputSchema is nested too deeply" };
  try {
    return convert(name, raw, schema);
  } catch (error) {
    if (error instanceof SchemaTooBig) return { name, problem: `its inputSchema ${error.message}` };
    throw error;
  }
}

function convert(name: string, raw: JsonObject, original: JsonObject): ReturnType<typeof bridgeTool> {
  const { schema, repairs } = normalize(original, "send");
  const aliases = aliasKeys(schema);
  for (const [key, alias] of aliases) {
    repairs.push(`key ${JSON.stringify(clip(key, 100))}: the API refuses it, so the model sees "${alias}"`);
  }
  const flat = needsFlattening(schema) ? flattenRoot(schema) : undefined;
  if (flat) repairs.push("#: the API refuses a union or $ref at the root, so its parts were merged");
  const { type = "object", title: _title, ...body } = flat?.schema ?? schema;
  if (![type].flat().includes("object")) {
    return {
      name,
      problem: `its inputSchema has type ${JSON.stringify(type)}, but arguments are always an object`,
    };
  }
  const inputSchema = { type: "object", properties: {}, ...body };
  if (JSON.stringify(inputSchema).length > MAX_SCHEMA_LENGTH) {
    throw new SchemaTooBig(`is longer than ${MAX_SCHEMA_LENGTH} characters`);
  }

  const annotations = mapOf(raw.annotations);
  const given = [raw.description, raw.title, annotations.title].find(
    (it) => typeof it === "string" && it.trim(),
  );
  const description = typeof given === "string" ? given : "";
  if (description.length > MAX_DESCRIPTION_LENGTH) {
    repairs.push(`description: cut to ${MAX_DESCRIPTION_LENGTH} characters`);
  }
  const paragraphs = [clip(description, MAX_DESCRIPTION_LENGTH).trim(), flat?.rule];
  return {
    name,
    description: paragraphs.filter(Boolean).join("\n\n").toWellFormed(),
    inputSchema,
    readOnly: annotations.readOnlyHint === true,
    original: { description, inputSchema: original },
    repairs,
    toServerArgs: (input) => (aliases.size > 0 ? restoreKeys(mapOf(input), schema, aliases) : mapOf(input)),
    check: (args) => checkValue(original, args),
  };
}
