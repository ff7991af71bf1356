// Output schemas: JSON Schema as it is, and any Standard Schema (standardschema.dev), such as zod's.
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";

type Issue = { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined };
type Checked<Output> = { value: Output; issues?: undefined } | { issues: readonly Issue[] };

interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly types?: { readonly output: Output } | undefined;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => JsonObject };
  };
}

export type OutputSchema<Output = unknown> = StandardSchema<Output> | JsonObject;

export interface Output {
  /** What the model is told. Empty, for a schema that cannot describe itself. */
  jsonSchema: JsonObject;
  check?(value: unknown): Promise<string | undefined>;
  /** The value as the schema gives it, with its defaults and transforms. */
  parse(value: unknown): Promise<unknown>;
}

export function outputOf(schema: OutputSchema): Output {
  // ArkType's schemas are functions.
  const standard = (Object(schema) as Partial<StandardSchema>)["~standard"];
  if (!standard) {
    if (
      isObject(schema) &&
      [Object.prototype, null].includes(Object.getPrototypeOf(schema)) &&
      !holdsSchemas(schema)
    )
      return { jsonSchema: schema, parse: async (value) => value };
    throw new ToolhelmError(
      "usage",
      "outputSchema must be a JSON Schema, or one Standard Schema such as z.object({ … }).",
    );
  }
  // A refinement may look something up, so each answer meets it once.
  let last: { json: string; checked: Checked<unknown> } | undefined;
  const validate = async (value: unknown) => {
    const json = JSON.stringify(value);
    if (last?.json !== json) last = { json, checked: await standard.validate(value) };
    return last.checked;
  };
  return {
    jsonSchema: describe(standard),
    check: async (value) => (await validate(value)).issues?.map(sentenceOf).join("\n"),
    async parse(value) {
      const checked = await validate(value);
      if (!checked.issues) return checked.value;
      throw new ToolhelmError(
        "usage",
        `The answer does not fit outputSchema: ${checked.issues.map(sentenceOf).join("\n")}`,
      );
    },
  };
}

/** A bare shape, such as `{ ok: z.boolean() }`, would pass for a JSON Schema that allows anything. */
function holdsSchemas(shape: JsonObject): boolean {
  return Object.values(shape).some((field) => "~standard" in Object(field));
}

function describe({ jsonSchema }: StandardSchema["~standard"]): JsonObject {
  try {
    return JSON.parse(JSON.stringify(jsonSchema?.input({ target: "draft-2020-12" }) ?? {}));
  } catch (error) {
    throw new ToolhelmError("usage", `outputSchema has a part that JSON cannot hold: ${messageOf(error)}`);
  }
}

function sentenceOf({ message, path = [] }: Issue): string {
  const steps = path.map((step) => String(typeof step === "object" ? step.key : step));
  return steps.length > 0 ? `${steps.join(".")}: ${message}` : message;
}
