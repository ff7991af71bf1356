// Copies of JSON values, for code that is not ours and may change what it is given.
import { isContainer, type JsonObject } from "./json.ts";

/** Texts, numbers and bytes are shared, so a large result costs only as much as it has objects and lists. */
export function copyOf<T>(value: T): T {
  if (!isContainer(value) || ArrayBuffer.isView(value)) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  const copy = { ...value } as JsonObject;
  for (const key of Object.keys(copy)) copy[key] = copyOf(copy[key]);
  return copy as T;
}
