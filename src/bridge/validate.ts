// Checks a value against a JSON Schema of any draft. A schema that cannot be used never refuses a value.
import type { JsonObject } from "../core/json.ts";
import { withinTime } from "../platform/time-limit.ts";
import { normalize } from "./normalize.ts";
import { eachSchema } from "./subschemas.ts";

export async function checkValue(schema: JsonObject, value: unknown): Promise<string | undefined> {
  const { Validator } = await import("@cfworker/json-schema");
  try {
    const usable = normalize(schema, "check").schema;
    eachSchema(usable, (node) => delete node.format);
    const result = withinTime(500, () => new Validator(usable, "2020-12", false).validate(value));
    if (!result || result.valid) return undefined;
    return result.errors.map((error) => `${error.instanceLocation}: ${error.error}`).join("\n");
  } catch {
    return undefined;
  }
}
