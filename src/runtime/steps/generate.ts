// The model step: send the conversation, and record the reply with what its stop reason calls for.

import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { flawOf } from "../../bridge/foreign-json.ts";
import { checkValue } from "../../bridge/validate.ts";
import { isBlank, isThinking, passagesOf } from "../../core/blocks.ts";
import { messageOf } from "../../core/errors.ts";
import type { Next } from "../../core/facts.ts";
import type { History } from "../../core/history.ts";
import { isObject, type JsonObject, mapStrings } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import type { State } from "../../core/state.ts";
import { judge, type Stopped, type Verdict } from "../../core/stop-reasons.ts";
import { unfenced } from "../../core/text.ts";
import { isCrowded } from "./compact.ts";
import { confirm } from "./confirm.ts";
import { followBatch } from "./flags.ts";
import { generateEarly } from "./generate-early.ts";
import { recover } from "./recover.ts";
import { TextRelay } from "./relay.ts";
import { buildRequest, thinkingShown, wasCut } from "./request.ts";
import { tellOfRestarts } from "./restarts.ts";
import type { Run } from "./run.ts";
import { type Received, send } from "./send.ts";
import { readyToGenerate } from "./tools.ts";

/** The caller's own check of an answer that fits the JSON Schema. */
type Check = (value: unknown) => Promise<string | undefined>;

export async function generate(run: Run): Promise<State> {
  if (run.history.state.next === "confirm") return confirm(run);
  if (run.history.state.next !== "ask") return run.state();
  await followBatch(run);
  const relay = new TextRelay(
    (event) => run.emit(event),
    () => (thinkingShown(run) === "notes" ? "note" : "thinking"),
  );
  let sent = run.history.setup ? undefined : await generateEarly(run, relay);
  if (!sent) {
    const ending = await readyToGenerate(run);
    if (ending) return run.state(ending);
    await tellOfRestarts(run);
    const request = buildRequest(run);
    // A replay's prompt is never read.
    if (!run.hooks.recorded && isCrowded(run, request.size)) return run.state("compact");
    relay.release();
    sent = await send(run, request, { signal: run.signal, ...relay.listeners });
  }
  if ("reply" in sent) return run.state(await recordReply(run, sent, relay));
  relay.end(false);
  return run.state("ending" in sent ? sent.ending : await recover(run, sent.request, sent.failure));
}

async function recordReply(
  run: Run,
  { reply, usage, costUsd, short, model = run.target.model }: Received,
  relay: TextRelay,
): Promise<Next> {
  const { history } = run;
  const { stop, details, container } = reply;
  const content = sendable(reply.content, history.callIds, history.length);
  const { usual, raised } = run.endpoint.replyTokens;
  const canGrow = raised > usual && !wasCut(run);
  let misfit: string | undefined;
  const check = async (value: unknown) => {
    misfit = await run.hooks.checkAnswer?.(value);
    return misfit;
  };
  const verdict = await verdictOn(history, content, { stop, details, canGrow, outOfMoney: short }, check);
  await run.record({
    type: "reply",
    model,
    content,
    stop,
    container,
    usage,
    costUsd,
    misfit,
    flaws: reply.flaws?.flatMap(({ at, flaw }) => {
      const call = content[at];
      return call?.type === "tool_use" ? { id: call.id, flaw } : [];
    }),
    ...verdict,
  });
  relay.end(verdict.keep);
  for (const block of content) {
    const failure =
      "tool_use_id" in block && "content" in block && isObject(block.content) && block.content.error_code;
    if (failure) run.notice(`The API's ${block.type.replace(/_tool_result$/, "")} failed: ${failure}.`);
  }
  run.emit({ type: "reply", stop, usage, totalUsd: history.state.totals.costUsd });
  return history.state.next;
}

/** What a reply means for a run that has come as far as `history`. */
export async function verdictOn(
  history: History,
  content: ContentBlockParam[],
  how: Pick<Stopped, "stop" | "details" | "canGrow" | "outOfMoney">,
  check: Check,
): Promise<Verdict> {
  const cutServerCall = how.stop === "max_tokens" && content.at(-1)?.type === "server_tool_use";
  const hasCalls = cutServerCall || content.some((block) => block.type === "tool_use");
  const schema = history.outputSchema;
  return judge({
    ...how,
    hasCalls,
    hasContent: content.length > 0,
    continuesCut: history.conversation.unfinished === "max_tokens",
    setbacks: history.state.setbacks,
    undone: history.undone.doubt ? "confirm" : history.undone.ending,
    wantsJson: schema !== undefined,
    schemaProblem:
      schema && !hasCalls ? await misfitOf(schema, passagesOf(content).at(-1) ?? "", check) : undefined,
  });
}

/**
 * A reply from Claude passes through unchanged, bar thinking with nothing after it, which the API refuses to
 * take back. Other endpoints also reuse call ids and split characters.
 */
function sendable(content: ContentBlockParam[], usedIds: Set<string>, turn: number): ContentBlockParam[] {
  if (content.every((block) => isThinking(block) || isBlank(block))) return [];
  const ids = new Set<string>();
  return content.slice(0, content.findLastIndex((block) => !isThinking(block)) + 1).map((block, i) => {
    if (isThinking(block)) return block;
    const mended = mapStrings(block, (text) => text.toWellFormed());
    if (mended.type !== "tool_use") return mended;
    const fresh = /^[\w-]+$/.test(mended.id ?? "") && !usedIds.has(mended.id) && !ids.has(mended.id);
    ids.add(mended.id);
    return fresh ? mended : { ...mended, id: `call_${turn}_${i}` };
  });
}

export async function misfitOf(schema: JsonObject, text: string, check: Check): Promise<string | undefined> {
  let value: unknown;
  try {
    value = parseExact(unfenced(text));
  } catch (error) {
    return `it is not JSON (${messageOf(error)}).`;
  }
  return flawOf(value, unfenced(text)) ?? (await checkValue(schema, value)) ?? check(value);
}
