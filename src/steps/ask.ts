// The model step: send the conversation, and record the reply with what its stop reason calls for.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { checkValue } from "../bridge/validate.ts";
import { isBlank, isThinking, passagesOf } from "../core/blocks.ts";
import { messageOf } from "../core/errors.ts";
import type { Next } from "../core/facts.ts";
import type { History } from "../core/history.ts";
import { inexactIn, type JsonObject, mapStrings, markInexact } from "../core/json.ts";
import type { State } from "../core/state.ts";
import { judge, type Stopped, type Verdict } from "../core/stop-reasons.ts";
import { unfenced } from "../core/text.ts";
import { askEarly } from "./ask-early.ts";
import { isCrowded } from "./compact.ts";
import { Echo } from "./echo.ts";
import { recover } from "./recover.ts";
import { buildRequest, thinkingShown, wasCut } from "./request.ts";
import type { Run } from "./run.ts";
import { type Received, send } from "./send.ts";
import { readyToAsk } from "./tools.ts";

export async function ask(run: Run): Promise<State> {
  if (run.history.state.next !== "ask") return run.state();
  const echo = new Echo((event) => run.emit(event));
  let sent = run.history.setup ? undefined : await askEarly(run, echo);
  if (!sent) {
    const ending = await readyToAsk(run);
    if (ending) return run.state(ending);
    const request = buildRequest(run);
    if (isCrowded(run, request.size)) return run.state("compact");
    echo.release();
    sent = await send(run, request, { signal: run.signal, onText: echo.onText, onRetry: echo.onRetry });
  }
  if ("reply" in sent) return run.state(await recordReply(run, sent, echo));
  echo.end(false);
  return run.state("ending" in sent ? sent.ending : await recover(run, sent.request, sent.failure));
}

async function recordReply(run: Run, { reply, usage, costUsd, short }: Received, echo: Echo): Promise<Next> {
  const { history } = run;
  const { stop, details, container } = reply;
  const content = sendable(reply.content, history.callIds, history.length);
  const { usual, raised } = run.endpoint.replyTokens;
  const canGrow = raised > usual && !wasCut(run);
  const verdict = await verdictOn(history, content, { stop, details, canGrow, outOfMoney: short });
  await run.record({
    type: "reply",
    model: run.target.model,
    content,
    stop,
    container,
    usage,
    costUsd,
    ...verdict,
  });
  echo.end(verdict.keep);
  if (verdict.keep && thinkingShown(run) === "notes") {
    for (const block of content)
      if (block.type === "thinking" && block.thinking.trim())
        run.emit({ type: "note", text: block.thinking.trim() });
  }
  run.emit({ type: "reply", stop, usage, totalUsd: history.state.totals.costUsd });
  return history.state.next;
}

/** What a reply means for a run that has come as far as `history`. */
export async function verdictOn(
  history: History,
  content: ContentBlockParam[],
  how: Pick<Stopped, "stop" | "details" | "canGrow" | "outOfMoney">,
): Promise<Verdict> {
  const cutServerCall = how.stop === "max_tokens" && content.at(-1)?.type === "server_tool_use";
  const hasCalls = cutServerCall || content.some((block) => block.type === "tool_use");
  const schema = history.header?.outputSchema;
  return judge({
    ...how,
    hasCalls,
    hasContent: content.length > 0,
    continuesCut: history.conversation.unfinished === "max_tokens",
    setbacks: history.state.setbacks,
    wantsJson: schema !== undefined,
    schemaProblem: schema && !hasCalls ? await misfit(schema, passagesOf(content).at(-1) ?? "") : undefined,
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

async function misfit(schema: JsonObject, text: string): Promise<string | undefined> {
  let value: unknown;
  try {
    value = JSON.parse(unfenced(text));
  } catch (error) {
    return `it is not JSON (${messageOf(error)}).`;
  }
  const inexact = inexactIn(markInexact(text));
  return inexact ? `the number ${inexact} cannot be read exactly.` : checkValue(schema, value);
}
