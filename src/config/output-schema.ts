// Reads the file that --output-schema names.
import { existsSync } from "node:fs";
import { ToolhelmError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { readDocument } from "./document.ts";

const SHAPING = ["type", "properties", "anyOf", "oneOf", "allOf", "enum", "const", "$ref"];

export function readOutputSchema(path: string): JsonObject {
  if (!existsSync(path))
    throw new ToolhelmError("usage", `There is no file ${path}. --output-schema takes a JSON Schema file.`);
  const { value, report, finish } = readDocument(path);
  if (!isObject(value) || !SHAPING.some((keyword) => keyword in value)) {
    report(
      [],
      'This is not a JSON Schema. Write one such as { "type": "object", "properties": { "count": { "type": "number" } } }.',
    );
  }
  finish();
  return value as JsonObject;
}
