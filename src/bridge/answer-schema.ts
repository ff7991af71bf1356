// Turns a user's JSON Schema into one that structured output accepts. Check the answer against the original.
import type { JsonObject } from "../core/json.ts";
import { normalize } from "./normalize.ts";
import { eachSchema } from "./subschemas.ts";

export function answerSchema(original: JsonObject): JsonObject {
  const { schema } = normalize(original, "send");
  eachSchema(schema, (node) => {
    if (node.type === "object") node.additionalProperties = false;
  });
  return schema;
}
