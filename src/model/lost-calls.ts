// Tells a finished answer from a call that went wrong on its way, which a local server passes off as one.
import { hostNote, textOf } from "../core/blocks.ts";
import { nameOf } from "../core/history.ts";
import { unfenced } from "../core/text.ts";
import type { ModelRequest, Reply } from "./model.ts";

/** How chat templates begin a call. */
const CALL_MARK = /<tool_call>\s*([[{<]|$)|\[TOOL_CALLS\]|<function=[\w-]+>|<\|python_tag\|>/;
/** A call with no mark: as JSON, or as Python at the start of a line. */
const BARE_CALL = /\{\s*"name"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters)"|^\[?([\w-]+)\(.*\)\]?$/gm;
const QUOTED = /```[\s\S]*?```|`[^`\n]*`/g;
/** A template's marks around thinking and at a reply's end are counted, but not streamed. */
const UNSEEN_TOKENS = 14;

/** `pieces` is how the reply was streamed, and `written` the tokens that the server counted for it. */
export function hasLostCall(request: ModelRequest, { content }: Reply, pieces: string[], written: number) {
  if (request.tools.length === 0 || content.some((block) => block.type === "tool_use")) return false;
  const text = textOf(content, "");
  if (CALL_MARK.test(text.replace(QUOTED, ""))) return true;
  // Told of a lost call, a small model may only say those words back.
  const told = textOf(request.messages.at(-1)?.content ?? []);
  if (told.startsWith(hostNote("")) && text.length > 40 && told.includes(text.trim())) return true;
  if (/^\s*<think>(?:(?!<\/think>)[\s\S])*(<\/think>\s*)?$/.test(text)) return true;
  const named = [...unfenced(text).replace(QUOTED, "").matchAll(BARE_CALL)].map(
    ([, json, python]) => json ?? python,
  );
  if (request.tools.some((tool) => named.includes(nameOf(tool)))) return true;

  // Ollama says nothing of a call that it cannot parse. It streams a token at a time, so the gap shows.
  if (request.endpoint.server !== "Ollama" || !request.endpoint.local) return false;
  const most = pieces.reduce((sum, it) => sum + (/^ ?[a-z]+$/i.test(it) ? 1 : Buffer.byteLength(it)), 0);
  return written > most + UNSEEN_TOKENS;
}
