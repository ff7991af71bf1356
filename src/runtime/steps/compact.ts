// Replaces a conversation that is too long with a summary. The journal keeps all of it.

import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { blocksOf, hostNote, isMedia, type Message, textOf } from "../../core/blocks.ts";
import type { Ending } from "../../core/facts.ts";
import { isObject, stringifyExact } from "../../core/json.ts";
import type { State } from "../../core/state.ts";
import { clip } from "../../core/text.ts";
import { SUMMARIZE } from "../../host-tools/registry.ts";
import { takes } from "../../model/endpoint.ts";
import type { PromptSize } from "../../model/model.ts";
import { BYTES_PER_TOKEN, jsonBytes } from "../../model/size.ts";
import { MOST_MEDIA, unseenMedia } from "./media-room.ts";
import { buildRequest, type Changes, formatOf } from "./request.ts";
import type { Run } from "./run.ts";
import { send } from "./send.ts";
import { readyToGenerate } from "./tools.ts";

const WINDOW_SHARE = 0.75;
const SUMMARY_TOKENS = 16_000;
const SMALLEST_PIECE = 2000;
const WANTED =
  "Keep all that is needed to go on: what the user asked for, what is done and must not be repeated, what is still to do, and exact names, ids, paths and figures.";
const AS_TEXT = "Reply with only the summary, and call no tools.";

/** Where a long prompt costs several times as much, the cheap part of the window is the one to stay in. */
function roomOf({ endpoint }: Pick<Run, "endpoint">): number {
  return Math.min(endpoint.windowTokens, endpoint.price.long?.aboveTokens ?? Infinity);
}

export function isCrowded({ history, parts, endpoint }: Run, size: PromptSize): boolean {
  const { messages, baseTokens = 0 } = history.conversation;
  const last = messages.at(-1);
  // A server tool's work cannot be cut in two, and with no reply yet there is nothing to sum up.
  if (history.state.midTurn || !last || !messages.some(({ role }) => role === "assistant")) return false;
  const room = roomOf({ endpoint });
  // When the task and tools fill most of that, a summary of the little else would be due on every turn.
  const usual = Math.max(room * WINDOW_SHARE, baseTokens + room * (1 - WINDOW_SHARE));
  if (size.likely > (parts.config.context.compactAtTokens ?? Math.min(usual, endpoint.windowTokens)))
    return true;
  if (!blocksOf(last).some(isMedia)) return false;
  const media = messages.flatMap(blocksOf).filter((block) => isMedia(block) && takes(endpoint, block));
  return media.length > MOST_MEDIA || jsonBytes(media) > endpoint.requestBytes * WINDOW_SHARE;
}

/** The ending of a run whose first message is already too long. `said` is the endpoint's word on it. */
export function nothingToSumUp(run: Run, said?: string): Ending | undefined {
  if (run.history.conversation.messages.length > 1) return undefined;
  const advice = `The task and the loaded tools leave no room in the model's context window${windowWords(run)}. Shorten the task, load fewer tools, or use a model with a larger window.`;
  return { outcome: "incomplete", cause: "context_window", reason: said ? `${said}\n${advice}` : advice };
}

export async function compact(run: Run): Promise<State> {
  const stopped = await readyToGenerate(run);
  if (stopped) return run.state(stopped);
  const { history } = run;
  const { messages } = history.conversation;
  const stuck = nothingToSumUp(run);
  if (stuck) return run.state(stuck);
  const text = transcript(messages);
  const summary = (await summarizeInPlace(run)) || (await summarizeInPieces(run, text));
  if (typeof summary !== "string") return run.state(summary);

  const id = `history-${history.length}`;
  await run.journal.putResult(id, text);
  // The model has not yet acted on the latest results, so it gets as much of them as there is room for.
  const [first = [], recent] = history.asked;
  const replied = messages.findLastIndex(({ role }) => role === "assistant");
  const unasked = ({ role, content }: Message) => role === "assistant" || content[0]?.type === "tool_result";
  const latest = replied < 0 ? "" : transcript(messages.slice(replied).filter(unasked));
  const { windowTokens } = run.endpoint;
  const before = Math.min(history.conversation.measured?.tokens ?? windowTokens, windowTokens);
  const roomChars = Math.floor(Math.max(before / 4, Math.min(windowTokens / 5, 1000)) * BYTES_PER_TOKEN);
  const note = (words: string): ContentBlockParam => ({ type: "text", text: hostNote(words) });
  // A long first message gives way to a later one, or it would fill the window for good.
  const keepsFirst = !recent || jsonBytes(first) < (windowTokens / 4) * BYTES_PER_TOKEN;
  // If the endpoint refused a request that seemed to fit, its media may be why.
  const { baseTokens = 0 } = history.conversation;
  const mediaTokens = isCrowded(run, buildRequest(run).size) ? (roomOf(run) - baseTokens) / 2 : 0;
  await run.record({
    type: "compaction",
    content: [
      ...(keepsFirst ? first : []),
      note(
        `The conversation ${keepsFirst ? "after that message " : ""}grew too long. read_result id "${id}" has its full text. Summary:\n${summary}`,
      ),
      ...(recent ? [note("The user's latest message was:"), ...recent] : []),
      ...(latest ? [note(`The last exchange was:\n${clip(latest, roomChars)}`)] : []),
      ...unseenMedia(run, messages, mediaTokens),
      note("Go on from there. Tools that you loaded with search_tools must be loaded again."),
    ],
  });
  run.notice("The conversation was summarized to fit the context window.");
  return run.state();
}

/** The cheap way, since the whole conversation is read from the cache. Empty if it did not work. */
async function summarizeInPlace(run: Run): Promise<string | Ending> {
  if (run.history.state.midTurn) return "";
  // A request without the format would lose the cache, and one with it can give free text only through a call.
  const byCall = run.history.tools.has(SUMMARIZE.name) && formatOf(run) !== undefined;
  const how = byCall ? `Give the summary by calling ${SUMMARIZE.name}.` : AS_TEXT;
  const request = userText(
    hostNote(`Summarize the conversation so far; the summary will replace it. ${WANTED} ${how}`),
  );
  const messages = [...run.history.conversation.messages, request];
  return (await summarize(run, { messages, ...(!byCall && { outputSchema: undefined }) })) ?? "";
}

/** Folds the text into a summary piece by piece, halving the pieces until they fit. */
async function summarizeInPieces(run: Run, text: string): Promise<string | Ending> {
  let summary = "";
  let length = Math.min(text.length, Math.floor(run.endpoint.windowTokens * 1.5));
  for (let at = 0; at < text.length; ) {
    const piece = text.slice(at, at + length).toWellFormed();
    const soFar = summary && `<summary-so-far>\n${summary}\n</summary-so-far>\n`;
    const request = userText(
      `${soFar}<transcript>\n${piece}\n</transcript>\nSummarize all of the above. ${WANTED} ${AS_TEXT}`,
    );
    let refusal = "";
    const system = "You summarize an agent's work.";
    const changes = { system, situation: "", tools: [], outputSchema: undefined, messages: [request] };
    const next = await summarize(run, changes, (message) => {
      refusal = message;
    });
    if (typeof next === "object") return next;
    if (next) [summary, at] = [next, at + length];
    else if (next === undefined && length > SMALLEST_PIECE) length = Math.ceil(length / 2);
    else
      return {
        outcome: "incomplete",
        cause: "context_window",
        reason: ["The conversation is too long, and the model gave no summary of it.", refusal]
          .join("\n")
          .trim(),
      };
  }
  return summary;
}

/** Undefined if the request was too long; empty if the model gave no summary. */
async function summarize(
  run: Run,
  changes: Changes,
  onRefusal?: (message: string) => void,
): Promise<string | Ending | undefined> {
  const { windowTokens } = run.endpoint;
  const maxTokens = Math.min(SUMMARY_TOKENS, Math.ceil(windowTokens / 8));
  const request = buildRequest(run, { purpose: "summary", maxTokens, ...changes });
  if (request.size.likely > windowTokens * 1.2) return undefined;
  const sent = await send(run, request, { signal: run.signal });
  if ("ending" in sent) return sent.ending;
  if ("failure" in sent) {
    onRefusal?.(sent.failure.message);
    return sent.failure.kind === "too_long" ? undefined : "";
  }
  await run.record({ type: "spent", on: "A summary.", usage: sent.usage, costUsd: sent.costUsd });
  const { stop, content } = sent.reply;
  if (stop === "model_context_window_exceeded") return undefined;
  if (stop === "max_tokens" && sent.short) return sent.short;
  if (request.outputSchema) {
    const call = content.find((block) => block.type === "tool_use");
    return stop === "tool_use" && isObject(call?.input) ? String(call.input.summary ?? "").trim() : "";
  }
  return stop === "end_turn" || stop === "max_tokens" ? textOf(content, "").trim() : "";
}

function windowWords({ endpoint }: Run): string {
  const setting = { Ollama: "OLLAMA_CONTEXT_LENGTH", "llama.cpp": "--ctx-size" }[String(endpoint.server)];
  const size = endpoint.windowKnown ? ` of ${endpoint.windowTokens} tokens` : "";
  return setting && endpoint.local ? `${size}, which the server's ${setting} sets` : size;
}

function userText(text: string): Message {
  return { role: "user", content: [{ type: "text", text }] };
}

function transcript(messages: Message[]): string {
  const lines = (role: string, block: { type: string } | ContentBlockParam): string[] => {
    const known = block as ContentBlockParam;
    if (known.type === "text") return [role ? `${role}: ${known.text}` : known.text];
    if ("input" in known) return [`call ${known.id}: ${known.name} ${stringifyExact(known.input)}`];
    if (known.type !== "tool_result" && "tool_use_id" in known) {
      const readable = (key: string, value: unknown) => (key.startsWith("encrypted_") ? undefined : value);
      return [`result ${known.tool_use_id}: ${JSON.stringify(known.content, readable)}`];
    }
    if (known.type !== "tool_result") return isMedia(known) ? [`[${known.type}]`] : [];
    const inner = Array.isArray(known.content) ? known.content.flatMap((part) => lines("", part)) : [];
    return [`${known.is_error ? "error" : "result"} ${known.tool_use_id}: ${inner.join("\n")}`];
  };
  return messages.flatMap(({ role, content }) => content.flatMap((block) => lines(role, block))).join("\n");
}
