// Reads the arguments of a call in a reply, and notes what would keep them from reaching a tool as written.
import { flawOf, isTooDeep, parseJson } from "../bridge/foreign-json.ts";
import { mayBeRounded } from "../core/exact-number.ts";
import { findLeaf, isObject, type JsonObject } from "../core/json.ts";

/** `streamed` is their JSON, and `whole` what the block began with. Undefined if they are no JSON object. */
export function callInput(
  streamed: string | undefined,
  whole: unknown,
): { input: JsonObject; flaw?: string } | undefined {
  const given = streamed ? parseJson(streamed) : whole;
  // Small models put the whole object in a string.
  const [json, input] = typeof given === "string" ? [given, parseJson(given)] : [streamed, given];
  if (!isObject(input)) return undefined;
  if (isTooDeep(input)) return { input: {}, flaw: flawOf(input) };
  // What came whole was parsed by the SDK.
  const flaw =
    !json && findLeaf(input, mayBeRounded)
      ? "this endpoint rounds integers of 16 digits or more. Give it as a string if the tool takes one."
      : flawOf(input, json);
  return { input, flaw };
}
