// Puts an earlier result's text in place of {{result:ID}} in a call's arguments: all of it, unchanged, or none.
import { isObject, type JsonObject, mapStrings } from "../../core/json.ts";
import { whyNotWhole } from "../../core/result-value.ts";
import type { Run } from "./run.ts";
import { resultValue } from "./values.ts";

const HANDLES = /\{\{ ?result: ?([\w-]{1,200})([^{}\w-][^{}]{0,200})?\}\}/g;

/**
 * The arguments, or what is wrong with a handle. A model that writes a handle means one. A script or a person may
 * be passing on text that only looks like one, so theirs count only if they name a result.
 */
export async function fillHandles(
  run: Run,
  args: JsonObject,
  byModel: boolean,
): Promise<JsonObject | string> {
  const texts = new Map<string, string>();
  for (const { handle, id, part, alone } of handlesIn(args)) {
    if (alone && texts.has(handle)) continue;
    if (run.history.failedIds.has(id)) return `${handle} names a call that failed.`;
    const value = await resultValue(run, id);
    if (!value && (part || !byModel)) continue;
    if (part)
      return `${handle} asks for a part of a result, and a handle is all of one. Pick the part in run_code.`;
    if (!alone)
      return `${handle} stands for a result only as an argument's whole value, and not inside other text. Build the text in run_code, or pass the result by itself.`;
    if (!value) return `${handle} names no result of this run.`;
    const problem = whyNotWhole(value);
    if (problem)
      return `${handle} cannot be passed on unchanged. ${problem} Use a tool that copies it, or pick a part of it in run_code.`;
    texts.set(handle, value.text ?? "");
  }
  return texts.size > 0 ? mapStrings(args, (text) => texts.get(text) ?? text) : args;
}

function* handlesIn(
  value: unknown,
  isKey = false,
): Generator<{ handle: string; id: string; part: string; alone: boolean }> {
  if (Array.isArray(value)) for (const item of value) yield* handlesIn(item);
  else if (isObject(value)) {
    for (const [key, item] of Object.entries(value)) {
      yield* handlesIn(key, true);
      yield* handlesIn(item);
    }
  } else if (typeof value === "string") {
    for (const [handle, id = "", rest = ""] of value.matchAll(HANDLES))
      yield { handle, id, part: rest.trim(), alone: handle === value && !isKey };
  }
}
