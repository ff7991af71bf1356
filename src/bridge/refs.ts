// Finds what a $ref points to, inside its own document only: nothing is ever fetched.
import { unescape as decodePercents } from "node:querystring";
import { isObject, type JsonObject } from "../core/json.ts";
import type { Schema } from "./subschemas.ts";

export function createResolver(root: JsonObject): (ref: unknown) => Schema | undefined {
  let named: Map<string, JsonObject> | undefined;

  function byName(name: string): JsonObject | undefined {
    named ??= namedSchemas(root);
    return named.get(name);
  }

  function find(ref: unknown): Schema | undefined {
    if (typeof ref !== "string") return undefined;
    const [address = "", fragment = ""] = ref.split("#");
    if (fragment && !fragment.startsWith("/")) return byName(`#${fragment}`);
    let at: unknown = address ? byName(address) : root;
    for (const step of fragment.split("/").slice(1)) {
      const key = decodePercents(step).replaceAll("~1", "/").replaceAll("~0", "~");
      at = typeof at === "object" && at && Object.hasOwn(at, key) ? (at as JsonObject)[key] : undefined;
    }
    return isObject(at) || typeof at === "boolean" ? at : undefined;
  }

  return find;
}

function namedSchemas(root: JsonObject): Map<string, JsonObject> {
  const named = new Map<string, JsonObject>();
  const queue = new Set<object>([root]);
  for (const node of queue) {
    for (const child of Object.values(node)) if (typeof child === "object" && child) queue.add(child);
    if (!isObject(node)) continue;
    const [id, anchor] = [node.$id ?? node.id, node.$anchor ?? node.$dynamicAnchor];
    if (typeof id === "string") named.set(id.replace(/#$/, ""), node);
    if (typeof anchor === "string") named.set(`#${anchor}`, node);
  }
  return named;
}
