// Refuses what only looks like settings. A Promise or a Map has no keys, so it would pass for an empty object.
import { ToolhelmError } from "../core/errors.ts";
import { isContainer, MAX_JSON_DEPTH } from "../core/json.ts";

/** `name` is what the caller knows `value` as. `depth` is how far into it to look. */
export function requirePlain(value: unknown, name: string, depth = MAX_JSON_DEPTH): void {
  if (!isContainer(value)) return;
  if ("then" in value && typeof value.then === "function")
    throw new ToolhelmError("usage", `${name} must be a plain object, not a Promise. Await it first.`);
  // By its tag, since an object from another realm, as under Jest, has another prototype.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (!["Object", "Array", "Module"].includes(kind))
    throw new ToolhelmError("usage", `${name} must be a plain object, not a ${kind}.`);
  if (depth > 0)
    for (const [key, inner] of Object.entries(value)) requirePlain(inner, `${name}.${key}`, depth - 1);
}
