import fc from "fast-check";
import { expect, test } from "vitest";
import { answerSchema } from "../../src/bridge/answer-schema.ts";
import { ToolhelmError } from "../../src/core/errors.ts";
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

test("a shape that could only come back empty or cut off is refused, with the place", () => {
  expect(() => answerSchema({ properties: { tags: { additionalProperties: string } } })).toThrow(
    /object at tags/,
  );
  expect(() => answerSchema({ properties: { child: { $ref: "#" } } })).toThrow(/refers to itself/);
});

test("any schema is either accepted by the API or refused with a reason", () => {
  fc.assert(
    fc.property(fc.oneof(anySchema, soundSchema), (schema) => {
      let converted = {};
      try {
        converted = answerSchema(schema);
      } catch (error) {
        return void expect(error).toBeInstanceOf(ToolhelmError);
      }
      checkFormat(converted);
    }),
    seeded(400),
  );
});
