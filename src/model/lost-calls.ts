// Tells a finished answer from a call that went wrong on its way, which a local server passes off as one.
import { parseJson } from "../bridge/foreign-json.ts";
import { hostNote, textOf } from "../core/blocks.ts";
import { nameOf } from "../core/history.ts";
import { isObject } from "../core/json.ts";
import { unfenced } from "../core/text.ts";
import type { ModelRequest, Reply } from "./model.ts";

/** How chat templates begin a call. */
const CALL_MARK = /<tool_call>\s*([[{<]|$)|\[TOOL_CALLS\]|<function=[\w-]+>|<\|python_tag\|>/;
/** A template's marks around thinking and at a reply's end are counted, but not streamed. */
const UNSEEN_TOKENS = 14;

/** `pieces` is how the reply was streamed, and `written` the tokens that the server counted for it. */
export function hasLostCall(request: ModelRequest, { content }: Reply, pieces: string[], written: number) {
  if (request.tools.length === 0 || content.some((block) => block.type === "tool_use")) return false;
  const text = textOf(content, "");
  if (CALL_MARK.test(text.replace(/```[\s\S]*?```|`[^`\n]*`/g, ""))) return true;
  // Told of a lost call, a small model may only say those words back.
  const told = textOf(request.messages.at(-1)?.content ?? []);
  if (told.startsWith(hostNote("")) && text.length > 40 && told.includes(text.trim())) return true;
  const [first] = [parseJson(unfenced(text))].flat();
  const isCall = isObject(first) && ("arguments" in first || "parameters" in first);
  if (isCall && request.tools.some((tool) => nameOf(tool) === first.name)) return true;

  // Ollama says nothing of a call that it cannot parse. It streams a token at a time, so the gap shows.
  if (request.endpoint.server !== "Ollama" || !request.endpoint.local) return false;
  const most = pieces.reduce((sum, it) => sum + (/^ ?[a-z]+$/i.test(it) ? 1 : Buffer.byteLength(it)), 0);
  return written > most + UNSEEN_TOKENS;
}
