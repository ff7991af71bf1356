// Checks a value against a JSON Schema of any draft. A schema that cannot be used never refuses a value.
import { ExactNumber } from "../core/exact-number.ts";
import { findLeaf, type JsonObject, rounded } from "../core/json.ts";
import { withinTime } from "../platform/time-limit.ts";
import { loosen, normalize } from "./normalize.ts";
import { explainProblems } from "./problems.ts";
import { eachSchema, NESTING } from "./subschemas.ts";

const TIME_LIMIT_MS = 250;

/** Only these can make a check slow. Timing one costs a thread, so other schemas go without. */
const MAY_BE_SLOW = /"(pattern|patternProperties|\$ref|uniqueItems)":/;

/** Undefined if it took too long. */
type Check = (value: unknown) => { problems?: string } | undefined;

/** Rules that could refuse a good number once it is rounded, as it must be for the validator. */
const NEED_EXACT = ["uniqueItems", "multipleOf", "exclusiveMinimum", "exclusiveMaximum"];

const [usualChecks, roundedChecks] = [new WeakMap<JsonObject, Check>(), new WeakMap<JsonObject, Check>()];
let library: Promise<typeof import("@cfworker/json-schema")> | undefined;

/** What is wrong with `value`, a problem a line, in words that a model can correct itself by. */
export async function checkValue(schema: JsonObject, value: unknown): Promise<string | undefined> {
  // An interpreter: it is ready in half the time that ajv takes to load and compile one schema.
  library ??= import("@cfworker/json-schema");
  const { Validator } = await library;

  function prepare(withPatterns: boolean, isRounded: boolean): Check {
    const usable = normalize(schema, "check").schema;
    eachSchema(usable, (node) => {
      spellOutFalse(node);
      if (isRounded) dropExactRules(node);
      if (!withPatterns) dropPatterns(node);
      // Formats are hints, which servers read more loosely than validators do. So they tell no branches apart.
      else if (node.oneOf && JSON.stringify(node.oneOf).includes('"format":')) loosen(node);
    });
    const validator = new Validator(rounded(usable), {
      draft: "2020-12",
      shortCircuit: false,
      formatAssertions: false,
    });
    const validate = (given: unknown) => {
      const { valid, errors } = validator.validate(rounded(given));
      return valid ? {} : { problems: explainProblems(errors, usable, given) };
    };
    const timed: Check = (given) => withinTime(TIME_LIMIT_MS, () => validate(given));
    const check = MAY_BE_SLOW.test(JSON.stringify(usable)) ? timed : validate;
    (isRounded ? roundedChecks : usualChecks).set(schema, check);
    return check;
  }

  try {
    const isRounded = findLeaf(value, (leaf) => leaf instanceof ExactNumber) !== undefined;
    const check = (isRounded ? roundedChecks : usualChecks).get(schema) ?? prepare(true, isRounded);
    // A pattern that backtracks without end is the likely cause of a timeout, so the rest is tried without.
    return (check(value) ?? prepare(false, isRounded)(value))?.problems;
  } catch {
    // The schema or the value is past the limits. The server still has the last word.
    return undefined;
  }
}

/** The validator does not say where a `false` schema is when it fails, but does for `not`. */
function spellOutFalse(node: JsonObject): void {
  for (const [keyword, nesting] of NESTING) {
    const holder = (nesting === "one" ? node : (node[keyword] ?? {})) as JsonObject;
    for (const key of nesting === "one" ? [keyword] : Object.keys(holder)) {
      if (holder[key] === false) holder[key] = { not: {} };
    }
  }
}

function dropExactRules(node: JsonObject): void {
  for (const keyword of NEED_EXACT) delete node[keyword];
  loosen(node);
}

function dropPatterns(node: JsonObject): void {
  if (node.patternProperties) delete node.additionalProperties;
  delete node.patternProperties;
  delete node.pattern;
  loosen(node);
}
