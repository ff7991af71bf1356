// Finds what a $ref points to, inside its own document only: nothing is ever fetched.
import { unescape as decodePercents } from "node:querystring";
import { isObject, type JsonObject } from "../core/json.ts";
import { mapOf, type Schema } from "./subschemas.ts";

/** The keys in a JSON Pointer such as `#/a/b`. */
export function pointerSteps(pointer: string): string[] {
  const decode = (step: string) => decodePercents(step).replaceAll("~1", "/").replaceAll("~0", "~");
  return pointer.split("/").slice(1).map(decode);
}

export function createResolver(root: JsonObject): (ref: unknown) => Schema | undefined {
  let named: Map<string, unknown> | undefined;

  function byName(name: string): unknown {
    named ??= namedSchemas(root);
    return named.get(name);
  }

  return (ref) => {
    if (typeof ref !== "string") return undefined;
    const [address = "", fragment = ""] = ref.split("#");
    const steps = pointerSteps(fragment);
    let at = address ? byName(address) : root;
    for (const key of steps) {
      at = typeof at === "object" && at && Object.hasOwn(at, key) ? (at as JsonObject)[key] : undefined;
    }
    if (fragment && steps.length === 0) at = byName(`#${fragment}`);
    // Generators that paste one schema into another leave its definitions below the root.
    if (!address && steps.length === 2) at ??= byName(`/${steps[1]}`);
    return isObject(at) || typeof at === "boolean" ? at : undefined;
  };
}

/** By id, by `#anchor`, and by `/name` for a definition that no other shares a name with. */
function namedSchemas(root: JsonObject): Map<string, unknown> {
  const named = new Map<string, unknown>();
  const queue = new Set<object>([root]);
  for (const node of queue) {
    for (const child of Object.values(node)) if (typeof child === "object" && child) queue.add(child);
    if (!isObject(node)) continue;
    const [id, anchor] = [node.$id ?? node.id, node.$anchor ?? node.$dynamicAnchor];
    if (typeof id === "string") named.set(id.replace(/#$/, ""), node);
    if (typeof anchor === "string") named.set(`#${anchor}`, node);
    for (const [name, schema] of Object.entries(mapOf(node.$defs ?? node.definitions))) {
      named.set(`/${name}`, named.has(`/${name}`) ? undefined : schema);
    }
  }
  return named;
}
