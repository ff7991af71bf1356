// Reads a tool's values in a reply as the server wrote them. The rest keeps JavaScript's numbers, as the SDK needs.
import { keyTwice, parseJson } from "../bridge/foreign-json.ts";
import { DATA_FLAW } from "../bridge/result.ts";
import { isObject, numberMark } from "../core/json.ts";
import { markLongNumbers, repeatedKey } from "../core/json-text.ts";

/** The fields of a result or an error that hold values. A task's result is nested under `result`. */
const VALUES = ["content", "structuredContent", "toolResult", "result", "tools", "data"];

/** Undefined if it is not JSON. Python writes NaN and Infinity into JSON: in a tool's values they become strings. */
export function parseReply(text: string): unknown {
  const sound = parseJson(text, JSON.parse);
  const json = sound === undefined ? withoutNaN(text, () => "null") : text;
  const reply = sound ?? parseJson(json, JSON.parse);
  const body = bodyOf(reply);
  if (!body || !VALUES.some((key) => key in body)) return reply;

  const named = json === text || "tools" in body ? json : withoutNaN(text, (name) => `"${name}"`);
  if (named !== json || markLongNumbers(json, numberMark) !== json) {
    const exact = bodyOf(parseJson(named));
    for (const key of VALUES) if (exact && key in body) body[key] = exact[key];
  }
  const result = isObject(body.result) ? body.result : body;
  const key = "structuredContent" in result ? repeatedKey(json) : undefined;
  if (key !== undefined) result._meta = { [DATA_FLAW]: keyTwice(key) };
  return reply;
}

/** Whether the SDK's own reading of an HTTP body would lose something of this JSON. */
export function needsExactReading(json: string): boolean {
  if (!json.isWellFormed() || markLongNumbers(json, numberMark) !== json) return true;
  return json.includes('"structuredContent"') && repeatedKey(json) !== undefined;
}

function bodyOf(reply: unknown) {
  return isObject(reply) ? [reply.result, reply.error].find(isObject) : undefined;
}

function withoutNaN(text: string, replace: (name: string) => string): string {
  if (!/NaN|Infinity/.test(text)) return text;
  let quoted = false;
  return text.replace(/\\.|"|NaN|-?Infinity/g, (token) => {
    if (token === '"') quoted = !quoted;
    return quoted || /^["\\]/.test(token) ? token : replace(token);
  });
}
