// Checks on tool definitions and the schemas in them.
import { Ajv2020, type ValidateFunction } from "ajv/dist/2020.js";
import { bytesOf, digest } from "./digest.ts";
import { checkFields, isObject, refuse } from "./refusal.ts";

const words = (list) => list.split(/\s+/);
const HOLDS_MAP = words("properties patternProperties dependentSchemas $defs definitions");
const HOLDS_SCHEMAS =
  words(`allOf anyOf oneOf not if then else items prefixItems contains additionalProperties
  propertyNames unevaluatedItems unevaluatedProperties contentSchema`);
const BOUNDS = words("multipleOf maximum exclusiveMaximum minimum exclusiveMinimum maxLength minLength");
const KEYWORDS = new Set([
  ...HOLDS_MAP,
  ...HOLDS_SCHEMAS,
  ...BOUNDS,
  ...words(`$schema $id $ref $anchor $dynamicRef $dynamicAnchor $vocabulary $comment type enum const pattern
    maxItems minItems uniqueItems maxContains minContains maxProperties minProperties required dependentRequired
    title description default deprecated readOnly writeOnly examples format contentEncoding contentMediaType`),
]);
const FIELDS = {
  name: "string",
  input_schema: "dictionary",
  type: "string?",
  description: "string?",
  allowed_callers: "list?",
  cache_control: "dictionary?",
  defer_loading: "boolean?",
  eager_input_streaming: "boolean?",
  input_examples: "list?",
  strict: "boolean?",
};

let metaSchema: ValidateFunction | undefined;

/** The schema and every schema inside it. */
function* walk(schema) {
  if (!isObject(schema)) return;
  yield schema;
  for (const key of HOLDS_MAP) for (const inner of Object.values(schema[key] ?? {})) yield* walk(inner);
  for (const key of HOLDS_SCHEMAS) for (const inner of [schema[key]].flat()) yield* walk(inner);
}

function checkSchema(schema, path, anyKeyword = false) {
  const invalid = (why) =>
    refuse(`${path}: JSON schema is invalid. It must match JSON Schema draft 2020-12 (${why})`);
  metaSchema ??= new Ajv2020().getSchema("https://json-schema.org/draft/2020-12/schema");
  if (!metaSchema(schema)) invalid(`${metaSchema.errors[0].instancePath} ${metaSchema.errors[0].message}`);
  for (const node of walk(schema)) {
    for (const key in node)
      if (!anyKeyword && !KEYWORDS.has(key)) refuse(`${path}: keyword '${key}' is not supported`);
    for (const pattern of [node.pattern ?? "", ...Object.keys(node.patternProperties ?? {})]) {
      try {
        new RegExp(pattern);
      } catch (error) {
        invalid(error.message);
      }
    }
  }
}

function recurses(root, schema = root, open = ["#"]) {
  return [...walk({ ...schema, $defs: {}, definitions: {} })].some(({ $ref }) => {
    if (!$ref) return false;
    const target = $ref
      .split("/")
      .slice(1)
      .reduce((node, key) => node?.[key], root);
    return open.includes($ref) || recurses(root, target ?? {}, [...open, $ref]);
  });
}

/** The subset that strict tools and structured output take. Returns what counts toward the request's limits. */
function checkStrict(schema, path) {
  const counts = { tools: 1, optional: 0, unions: 0 };
  if (recurses(schema)) refuse(`${path}: recursive schemas are not supported`);
  for (const node of walk(schema)) {
    if (node.type === "object" && node.additionalProperties !== false) {
      refuse(`${path}: For 'object' type, 'additionalProperties' must be explicitly set to false`);
    }
    for (const key of BOUNDS) if (key in node) refuse(`${path}: property '${key}' is not supported`);
    if (/\(\?<?[=!]/.test(node.pattern ?? "")) refuse(`${path}: lookarounds in 'pattern' are not supported`);
    for (const [key, property] of Object.entries(node.properties ?? {})) {
      if (!node.required?.includes(key)) counts.optional++;
      if (property.anyOf || Array.isArray(property.type)) counts.unions++;
    }
  }
  return counts;
}

export function checkFormat(schema) {
  checkSchema(schema, "output_config.format.schema");
  checkStrict(schema, "output_config.format.schema");
}

function checkCustom(tool, path, anyKeyword) {
  checkFields(tool, FIELDS, path);
  if (!/^[a-zA-Z0-9_-]{1,64}$/.test(tool.name)) {
    refuse(`${path}.name: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'`);
  }
  // The API's types allow null for these two, at the root only.
  const { properties, required } = tool.input_schema;
  const schema = { ...tool.input_schema, properties: properties ?? {}, required: required ?? [] };
  const at = `${path}.input_schema`;
  if (schema.type !== "object") refuse(`${at}.type: Input should be 'object'`);
  if (schema.oneOf || schema.allOf || schema.anyOf) {
    refuse(`${at}: input_schema does not support oneOf, allOf, or anyOf at the top level`);
  }
  checkSchema(schema, at, anyKeyword);
  for (const node of walk(schema)) {
    if (Object.keys(node.properties ?? {}).some((key) => !/^[a-zA-Z0-9_.-]{1,64}$/.test(key))) {
      refuse(`${at}.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`);
    }
  }
  return tool.strict ? checkStrict(schema, at) : undefined;
}

/** Checks one definition, and reduces it to what the prompt needs of it. */
export function readTool(tool, index, anyKeyword) {
  const path = `tools.${index}`;
  const custom = (tool?.type ?? "custom") === "custom";
  if (!custom && !/_\d{8}$/.test(tool.type))
    refuse(`${path}: Input tag '${tool.type}' does not match any tool type`);
  const strict = custom ? checkCustom(tool, `${path}.custom`, anyKeyword) : undefined;
  const { cache_control: marker, defer_loading: deferred, eager_input_streaming: _, ...definition } = tool;
  if (deferred && marker) refuse(`${path}: a tool with defer_loading cannot have cache_control`);
  return { name: tool.name, deferred, marker, strict, hash: digest(definition), bytes: bytesOf(definition) };
}

export function checkToolList(tools) {
  if (new Set(tools.map((tool) => tool.name)).size < tools.length)
    refuse("tools: Tool names must be unique.");
  const deferred = tools.filter((tool) => tool.deferred).length;
  if (deferred > 0 && deferred === tools.length) {
    refuse("At least one tool must have defer_loading=false. All tools cannot be deferred.");
  }
  if (deferred > 10_000) {
    refuse("tools: at most 10000 tools may be deferred", { errorCode: "available_tools_limit_exceeded" });
  }
  for (const [what, limit] of Object.entries({ tools: 20, optional: 24, unions: 16 })) {
    const count = tools.reduce((sum, tool) => sum + (tool.strict?.[what] ?? 0), 0);
    if (count > limit) refuse(`tools: strict schemas are too complex (${what}: ${count}, limit: ${limit})`);
  }
}
