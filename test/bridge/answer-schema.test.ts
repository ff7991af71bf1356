import fc from "fast-check";
import { expect, test } from "vitest";
import { answerSchema } from "../../src/bridge/answer-schema.ts";
import { checkFormat } from "../support/api/tools.ts";
import { anySchema, seeded, soundSchema } from "./schemas.ts";

const string = { type: "string" };
const closed = (properties, required = []) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

test.each([
  [{ properties: { a: string }, required: ["a"] }, closed({ a: string }, ["a"])],
  [
    { type: "integer", minimum: 1, description: "Age." },
    { type: "integer", description: "Age.\nminimum: 1" },
  ],
  [
    { ...string, format: "date", maxLength: 10 },
    { ...string, format: "date", description: "maxLength: 10" },
  ],
  [
    { type: "array", items: { $ref: "#/definitions/s" }, minItems: 1, definitions: { s: string } },
    { type: "array", items: string, minItems: 1 },
  ],
  [
    { type: ["object", "null"], properties: { a: string } },
    { anyOf: [closed({ a: string }), { type: "null" }] },
  ],
  [
    { allOf: [{ properties: { a: string } }, { properties: { b: string }, required: ["b"] }] },
    closed({ a: string, b: string }, ["b"]),
  ],
  [
    { properties: { a: string, b: string }, oneOf: [{ required: ["a"] }, { required: ["b"] }] },
    { anyOf: ["a", "b"].map((key) => closed({ a: string, b: string }, [key])) },
  ],
  [
    { ...string, enum: ["x", "y"] },
    { ...string, enum: ["x", "y"] },
  ],
])("%j becomes %j", (given, expected) => {
  expect(answerSchema(given)).toEqual(expected);
});

test("a shape that could only come back empty or cut off has no equivalent", () => {
  expect(answerSchema({ properties: { tags: { additionalProperties: string } } })).toBeUndefined();
  expect(answerSchema({ properties: { child: { $ref: "#" } } })).toBeUndefined();
});

test("any schema that has an equivalent is accepted by the API", () => {
  fc.assert(
    fc.property(fc.oneof(anySchema, soundSchema), (schema) => {
      const converted = answerSchema(schema);
      if (converted) checkFormat(converted);
    }),
    seeded(400),
  );
});
