import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bridgeTool } from "../../src/bridge/tool.ts";
import { readTool } from "../support/api/tools.ts";
import { anySchema, awkwardText, seeded, smallValue, soundSchema } from "./schemas.ts";

function bridge(inputSchema, description = "Does it.") {
  const tool = bridgeTool({ name: "t", description, inputSchema });
  if (tool.inputSchema)
    readTool({ name: "t", description: tool.description, input_schema: tool.inputSchema }, 0);
  return tool;
}
const sent = (schema) => bridge({ type: "object", properties: { p: schema } }).inputSchema.properties.p;
const string = { type: "string" };

describe("a tool's entry", () => {
  test("needs only a name, and its outputSchema is never read", () => {
    expect(bridgeTool({ name: "t", title: "Title", outputSchema: { description: "x" } })).toMatchObject({
      description: "Title",
      inputSchema: { type: "object", properties: {} },
      readOnly: false,
      repairs: [],
    });
    expect(bridgeTool({ name: "t", annotations: { readOnlyHint: true } }).readOnly).toBe(true);
    expect(bridgeTool({ name: "t", annotations: { readOnlyHint: "false" } }).readOnly).toBe(false);
  });

  const nested = (depth) => JSON.parse(`${'{"not":'.repeat(depth)}{}${"}".repeat(depth)}`);
  const doubling = Array.from({ length: 14 }, (_, n) => {
    const next = { $ref: `#/$defs/${n + 1}` };
    return { anyOf: [1, 2, 3].map((k) => ({ ...next, properties: { a: { const: k } } })) };
  });
  test.each([
    ["not an object", null],
    ["no name", { description: "x" }],
    ["inputSchema is not an object", { name: "t", inputSchema: "x" }],
    ['has type "array"', { name: "t", inputSchema: { type: "array" } }],
    ["more than 64 levels", { name: "t", inputSchema: nested(65) }],
    ["too deeply", { name: "t", inputSchema: { "x-vendor": nested(20_000) } }],
    ["longer than 256000", { name: "t", inputSchema: { description: "x".repeat(300_000) } }],
    ["too large to read", { name: "t", inputSchema: { enum: Array(300_000).fill(1) } }],
    ["too large to merge", { name: "t", inputSchema: { $ref: "#/$defs/0", $defs: { ...doubling } } }],
  ])("is withheld with a reason: %s", (reason, raw) => {
    expect(bridgeTool(raw).problem).toContain(reason);
  });
});

test.each([
  [{ minimum: 1, exclusiveMinimum: true }, { exclusiveMinimum: 1 }],
  [
    { items: [string], additionalItems: false },
    { prefixItems: [string], items: false },
  ],
  [
    { dependencies: { a: ["b"], c: string } },
    { dependentRequired: { a: ["b"] }, dependentSchemas: { c: string } },
  ],
  [{ properties: { a: { ...string, required: true } } }, { properties: { a: string }, required: ["a"] }],
  [
    { ...string, nullable: true, example: "x", "x-order": 1 },
    { type: ["string", "null"], examples: ["x"] },
  ],
  [
    { type: "Int", title: "P", minimum: "2", maximum: Number.MAX_SAFE_INTEGER },
    { type: "integer", minimum: 2 },
  ],
  [{ properties: [], required: [], enum: [], type: "any" }, { properties: {} }],
  [
    { const: false, default: "", minContains: 0 },
    { const: false, default: "", minContains: 0 },
  ],
  ["string", string],
  [{ pattern: "^a\\_b$" }, { pattern: "^a\\x5fb$" }],
  [{ pattern: "(?i)a" }, { description: "Must match the pattern (?i)a" }],
  [{ pattern: "\\p{L}" }, { description: "Must match the pattern \\p{L}" }],
  [{ patternProperties: { "(": string }, additionalProperties: false }, {}],
])("%j is sent as %j", (given, expected) => {
  expect(sent(given)).toEqual(expected);
});

describe("references", () => {
  test("keep the definitions that are used, cycles included, and no others", () => {
    const node = (ref) => ({ properties: { next: { $ref: ref } } });
    const tool = bridge({
      ...node("#/definitions/N"),
      definitions: { N: node("#/definitions/N"), unused: string },
    });
    expect(tool.inputSchema).toEqual({
      type: "object",
      ...node("#/$defs/N"),
      $defs: { N: node("#/$defs/N") },
    });
  });

  test.each([
    ["#/properties/a~1b", { "a/b": string }],
    ["#word", { a: { $anchor: "word", ...string } }],
    ["urn:word", { a: { $id: "urn:word", ...string } }],
    ["#/$defs/Pasted", { a: { $defs: { Pasted: string } } }],
  ])("follow %s", async ($ref, others) => {
    const tool = bridge({ properties: { p: { $ref }, ...others } });
    expect(Object.values(tool.inputSchema.$defs)).toEqual([string]);
    expect(await tool.check({ p: 1 })).toBe("p: must be string, not 1");
  });

  test("that go round in a circle are cut, and the other rules still hold", async () => {
    const tool = bridge({
      properties: { p: { $ref: "#/$defs/A" } },
      $defs: { A: { ...string, allOf: [{ $ref: "#/$defs/A" }] } },
    });
    expect(tool.repairs).toEqual([expect.stringContaining("circle")]);
    expect(await tool.check({ p: 1 })).toBe("p: must be string, not 1");
  });

  test("that lead nowhere are dropped, with the place", () => {
    const tool = bridge({ properties: { p: { $ref: "other.json#/a", description: "Kept." } } });
    expect(tool.inputSchema.properties.p).toEqual({ description: "Kept." });
    expect(tool.repairs).toEqual([expect.stringMatching(/^#\/properties\/p\/\$ref: it points to nothing/)]);
  });
});

describe("the root", () => {
  test("loses a union to the description, and the check still holds it", async () => {
    const tool = bridge({ type: "object", anyOf: [{ required: ["a"] }, { required: ["b"] }] });
    expect(tool.inputSchema).toEqual({ type: "object", properties: {} });
    expect(tool.description).toBe(
      "Does it.\n\nThe arguments must fit at least one of: (1) give a; (2) give b.",
    );
    expect(await tool.check({ b: 1 })).toBeUndefined();
    expect(await tool.check({})).toContain("(1) a: is required; (2) b: is required");
  });

  test("gathers the properties of tagged branches", () => {
    const form = (kind, key) => ({
      properties: { kind: { const: kind }, [key]: string },
      required: ["kind", key],
    });
    const tool = bridge({
      oneOf: [{ $ref: "#/$defs/A" }, form("url", "url")],
      $defs: { A: form("file", "path") },
    });
    expect(tool.inputSchema).toEqual({
      type: "object",
      properties: { kind: { anyOf: [{ const: "file" }, { const: "url" }] }, path: string, url: string },
      required: ["kind"],
    });
    expect(tool.description).toContain(
      'exactly one of: (1) give kind = "file" and path; (2) give kind = "url" and url.',
    );
  });

  test("takes in $ref and allOf", () => {
    const A = { properties: { a: string }, required: ["a"] };
    const tool = bridge({
      $ref: "#/$defs/A",
      allOf: [{ properties: { b: string }, required: ["b"] }],
      $defs: { A },
    });
    expect(tool.inputSchema).toEqual({
      type: "object",
      properties: { a: string, b: string },
      required: ["a", "b"],
    });
  });
});

describe("keys that the API refuses", () => {
  const row = { properties: { "ids[]": { type: "array" } }, required: ["ids[]"] };
  const tool = bridge({
    properties: {
      $filter: string,
      filter: string,
      rows: { items: { anyOf: [{ $ref: "#/$defs/row" }] } },
      free: {},
    },
    $defs: { row },
  });
  const [alias] = Object.keys(tool.inputSchema.properties);

  test("are aliased, and mapped back at any depth, but not in free-form data", async () => {
    expect(alias).toMatch(/^filter_[\da-f]{6}$/);
    const args = tool.toServerArgs({ [alias]: "x", filter: "y", rows: [{ ids: [1] }], free: { ids: 2 } });
    expect(args).toEqual({ $filter: "x", filter: "y", rows: [{ "ids[]": [1] }], free: { ids: 2 } });
    expect(await tool.check(args)).toBeUndefined();
  });

  test("pass under their own names too", () => {
    const args = { $filter: "x", rows: [{ "ids[]": [1] }] };
    expect(tool.toServerArgs(args)).toEqual(args);
  });

  test("come back whatever they are", () => {
    fc.assert(
      fc.property(fc.uniqueArray(awkwardText.filter((key) => key.isWellFormed())), (keys) => {
        const { inputSchema, toServerArgs } = bridge({
          properties: Object.fromEntries(keys.map((key) => [key, { const: key }])),
        });
        const input = Object.fromEntries(
          Object.entries(inputSchema.properties).map(([key, it]) => [key, it.const]),
        );
        expect(Object.entries(toServerArgs(input)).sort()).toEqual(keys.map((key) => [key, key]).sort());
      }),
      seeded(100),
    );
  });
});

test("whatever is listed, the API accepts what is sent, and the original is left alone", async () => {
  await fc.assert(
    fc.asyncProperty(anySchema, awkwardText, smallValue, async (schema, description, input) => {
      const before = JSON.stringify(schema);
      const tool = bridge(schema, description);
      if (tool.problem) return void expect(tool.problem).toContain("arguments are always an object");
      const json = JSON.stringify([
        tool.description,
        tool.inputSchema,
        await tool.check(tool.toServerArgs(input)),
      ]);
      expect(json).not.toMatch(/(?<!\\)(\\\\)*\\ud[89a-f]/);
      for (const [, name] of json.matchAll(/"\$ref":"#\/\$defs\/(.*?)"/g)) {
        expect(Object.keys(tool.inputSchema.$defs)).toContain(name);
      }
      expect(bridge(schema, description).inputSchema).toEqual(tool.inputSchema);
      expect(JSON.stringify(schema)).toBe(before);
    }),
    seeded(500),
  );
});

test("a draft 7 schema means to the check, and to the model, what it means to ajv", async () => {
  const options = { strict: false, validateSchema: false, meta: false };
  await fc.assert(
    fc.asyncProperty(
      soundSchema,
      fc.array(smallValue, { minLength: 8 }),
      async ({ definitions, ...p }, values) => {
        const schema = { properties: { p }, definitions };
        const tool = bridge(schema);
        const original = new Ajv(options).compile(schema);
        const offered = JSON.stringify(p).includes("(?!")
          ? original
          : new Ajv2020(options).compile(tool.inputSchema);
        for (const value of values.flatMap((it) => [{ p: it }, { p: it.a ?? null }])) {
          const problems = await tool.check(value);
          expect(problems).not.toBe("");
          expect([problems === undefined, offered(value)]).toEqual([original(value), original(value)]);
        }
      },
    ),
    seeded(150),
  );
});
