// Generators of schemas for the property tests: sound ones, and ones with any value under any keyword.
import fc from "fast-check";

export const seeded = (numRuns) => ({
  seed: 20270102,
  numRuns: numRuns * Number(process.env.MORE_RUNS ?? 1),
});

export const awkwardText = fc.oneof(
  fc.constantFrom(
    "",
    " ",
    "a",
    "b",
    "$filter",
    "filter",
    "ids[]",
    "名前",
    "a\ud83d",
    "__proto__",
    "constructor",
    "k".repeat(70),
    "a/b~",
  ),
  fc.string({ unit: "binary", maxLength: 6 }),
);
const junk = fc.oneof(
  awkwardText,
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom("string", "object", "(", "\\_", "(?i)a", 0, 3, true, []),
);
const KEYWORDS =
  `type enum const required minimum exclusiveMinimum exclusiveMaximum multipleOf minLength maxItems
  uniqueItems pattern format title description default examples example nullable dependencies dependentRequired
  properties items anyOf not $ref $id id $schema $anchor x-vendor`.split(/\s+/);
const REFS = ["#", "#/$defs/a", "#/definitions/b", "#/properties/a", "#/none", "other.json", "#a", "#/%"];
const entry = (keywords, value) => fc.tuple(fc.constantFrom(...keywords.split(" ")), value);
const objectOf = (entries, maxLength) => fc.array(entries, { maxLength }).map(Object.fromEntries);

export const anySchema = fc.letrec((tie) => ({
  inner: fc.oneof({ maxDepth: 3 }, junk, tie("schema"), tie("schema")),
  schema: objectOf(
    fc.oneof(
      fc.tuple(fc.constantFrom(...KEYWORDS), junk),
      entry("$ref", fc.constantFrom(...REFS)),
      entry("items additionalItems additionalProperties not if then propertyNames", tie("inner")),
      entry("anyOf oneOf allOf items", fc.array(tie("inner"), { maxLength: 3 })),
      entry(
        "properties patternProperties $defs definitions dependencies",
        objectOf(fc.tuple(awkwardText, tie("inner")), 3),
      ),
    ),
    4,
  ),
})).schema;

const key = fc.constantFrom("a", "b", "c");
const scalar = fc.constantFrom(null, true, 0, 1, 2.5, 7, "", "a", "abc");

export const smallValue = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, scalar, fc.array(tie("value"), { maxLength: 3 }), tie("object")),
  object: objectOf(fc.tuple(key, tie("value")), 3),
})).object;

/** Valid in draft 7. */
export const soundSchema = fc
  .letrec((tie) => ({
    inner: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(true, false, { $ref: "#/definitions/word" }),
      tie("schema"),
      tie("schema"),
    ),
    schema: objectOf(
      fc.oneof(
        entry("type", fc.constantFrom("string", "integer", "object", "array", ["number", "null"])),
        entry("enum", fc.uniqueArray(scalar, { minLength: 1, maxLength: 3 })),
        entry("const", scalar),
        entry("minimum exclusiveMaximum minLength maxItems minProperties", fc.nat(2)),
        entry("pattern", fc.constantFrom("^a", "^(?!ab)")),
        entry("required", fc.uniqueArray(key, { maxLength: 2 })),
        entry("dependencies", objectOf(fc.tuple(key, fc.oneof(fc.tuple(key), tie("inner"))), 1)),
        entry("items additionalItems additionalProperties not if then else", tie("inner")),
        entry("anyOf oneOf allOf items", fc.array(tie("inner"), { minLength: 1, maxLength: 3 })),
        entry("properties properties", objectOf(fc.tuple(key, tie("inner")), 3)),
      ),
      3,
    ),
  }))
  .schema.map((schema) => ({ ...schema, definitions: { word: { type: "string", minLength: 1 } } }));
