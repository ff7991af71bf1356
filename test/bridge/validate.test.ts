import { expect, test } from "vitest";
import { checkValue } from "../../src/bridge/validate.ts";

const string = { type: "string" };
const tagged = (kind, size) => ({ properties: { kind: { const: kind }, size }, required: ["kind", "size"] });

test.each([
  [{ required: ["path"] }, {}, "path: is required"],
  [{ required: ["constructor"] }, {}, "constructor: is required"],
  [{ properties: { "a b": { items: string } } }, { "a b": ["x", 2] }, "a b[1]: must be string, not 2"],
  [{ enum: ["up", "down"] }, "left", '(top level): must be "up" or "down", not "left"'],
  [{ pattern: "^(?!x)" }, "xy", '(top level): must match the pattern ^(?!x), not "xy"'],
  [{ properties: { n: { minimum: 3 } } }, { n: 1 }, "n: must be at least 3, not 1"],
  [
    { properties: { path: string }, additionalProperties: false },
    { pth: "" },
    'pth: is not a known key. Did you mean "path"?',
  ],
  [
    { properties: { a: string }, additionalProperties: false },
    { other: 1 },
    "other: is not a known key. The keys are: a",
  ],
  [{ properties: { a: string }, additionalProperties: false }, { a: 1 }, "a: must be string, not 1"],
  [
    { oneOf: [tagged("a", string), tagged("b", { type: "number" })] },
    { kind: "b", size: "x" },
    'size: must be number, not "x"',
  ],
  [
    { anyOf: [{ ...string, minLength: 2 }, { type: "null" }] },
    "x",
    "(top level): String is too short (1 < 2)",
  ],
  [
    { oneOf: [{ required: ["a"] }, { required: ["b"] }] },
    { a: 1, b: 1 },
    expect.stringContaining("must fit exactly one"),
  ],
])("%j refuses %j", async (schema, value, problems) => {
  expect(await checkValue(schema, value)).toEqual(problems);
});

test("ten problems are listed at most", async () => {
  const lines = (await checkValue({ items: string }, Array(500).fill(1))).split("\n");
  expect(lines.slice(9)).toEqual(["[9]: must be string, not 1", "There are more problems."]);
});

test.each([
  ["remote references", { oneOf: [{ $ref: "a.json" }, { $ref: "b.json" }] }, 1],
  ["a lost rule under not", { not: { pattern: "(?i)a" } }, "b"],
  ["a loop", { $ref: "#" }, 1],
  ["formats", { oneOf: [{ format: "date" }, { format: "uuid" }] }, "2027-01-02"],
  ["a loose format", { format: "uuid" }, "0123456789abcdef0123456789abcdef"],
  ["decimal steps", { multipleOf: 0.01 }, 19.99],
])("a value is never refused because of %s", async (_, schema, value) => {
  expect(await checkValue(schema, value)).toBeUndefined();
});

test("a pattern that backtracks without end is given up, and the other rules still hold", async () => {
  const schema = { properties: { a: { pattern: "^(a+)+$" } }, required: ["b"] };
  expect(await checkValue(schema, { a: `${"a".repeat(60)}!` })).toBe("b: is required");
  expect(await checkValue(schema, { a: `${"a".repeat(60)}!`, b: 1 })).toBeUndefined();
});
