// Reads name=value words as a tool's or a prompt's arguments.

import { flawOf } from "../../bridge/foreign-json.ts";
import { ToolhelmError } from "../../core/errors.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";

export function pairsOf(words: string[]): [string, string][] {
  return words.map((word) => {
    const at = word.indexOf("=");
    if (at < 1) throw new ToolhelmError("usage", `"${word}" is not an argument. Write each as name=value.`);
    return [word.slice(0, at), word.slice(at + 1)];
  });
}

/** A value stays text wherever the schema takes text. A name given again adds to an array. */
export function typedArguments(words: string[], schema: JsonObject): JsonObject {
  const args = new Map<string, unknown>();
  for (const [name, text] of pairsOf(words)) {
    const field = isObject(schema.properties) ? schema.properties[name] : undefined;
    const forms = formsOf(field, schema);
    const list = forms.find((form) => [form.type].flat().includes("array"));
    const value = typed(text, forms);
    const items = Array.isArray(value) ? value : [typed(text, formsOf(list?.items, schema))];
    const earlier = args.get(name);
    if (earlier !== undefined && !list)
      throw new ToolhelmError("usage", `"${name}" is given twice, and is not a list.`);
    const single = !list || (earlier === undefined && forms.length > 1 && takesText(forms));
    args.set(name, single ? value : [earlier ?? [], items].flat());
  }
  return Object.fromEntries(args);
}

function typed(text: string, forms: JsonObject[]): unknown {
  let value: unknown;
  try {
    value = parseExact(text);
  } catch {
    return text;
  }
  const kind = Array.isArray(value) ? "array" : isObject(value) ? "object" : "string";
  const named = kind !== "string" && forms.some((form) => [form.type].flat().includes(kind));
  if (takesText(forms) && !named) return text;
  const flaw = flawOf(value, text);
  if (flaw) throw new ToolhelmError("usage", `An argument cannot be sent as it is written: ${flaw}`);
  return value;
}

function takesText(forms: JsonObject[]): boolean {
  const isText = (value: unknown) => typeof value === "string";
  return forms.some(
    (form) => [form.type].flat().includes("string") || [form.enum, form.const].flat().some(isText),
  );
}

/** A schema's alternatives, with references followed. */
function formsOf(schema: unknown, root: JsonObject, depth = 0): JsonObject[] {
  if (!isObject(schema) || depth > 5) return [];
  const path = typeof schema.$ref === "string" ? schema.$ref.split("/").slice(1) : undefined;
  const target = path?.reduce<unknown>((node, key) => (isObject(node) ? node[key] : undefined), root);
  const inner = [target, schema.anyOf, schema.oneOf, schema.allOf]
    .flat()
    .flatMap((one) => formsOf(one, root, depth + 1));
  return inner.length > 0 && !schema.type ? inner : [schema, ...inner];
}
