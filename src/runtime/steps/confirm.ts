// After a call has failed, often only the model knows whether the task was done all the same. So it is asked.
import { hostNote, type Message, textOf } from "../../core/blocks.ts";
import type { Ending } from "../../core/facts.ts";
import { REPORT_FAILURE } from "../../core/undone.ts";
import type { Reply } from "../../model/model.ts";
import { buildRequest } from "./request.ts";
import type { Run } from "./run.ts";
import { send } from "./send.ts";

/** Room to think before the one word. */
const REPLY_TOKENS = 4000;

/**
 * The question stays out of the conversation, so the answer to the task stands as it was given. Gives an ending if
 * the run must stop while the question waits in a Message Batch.
 */
export async function confirm(run: Run): Promise<Ending | undefined> {
  const { undone, conversation, state } = run.history;
  const { doubt } = undone;
  const { next } = state;
  if (!doubt || typeof next === "string") return;
  if (next.outcome !== "done" && !("cause" in next && next.cause === "call_not_made")) return;

  const text = hostNote(
    `These calls did not succeed:\n${doubt.calls}\nWas all of the task done, even so? Reply with only YES or NO.`,
  );
  const question: Message = { role: "user", content: [{ type: "text", text }] };
  const request = buildRequest(run, {
    purpose: "confirm",
    messages: [...conversation.messages, question],
    outputSchema: undefined,
    maxTokens: Math.min(REPLY_TOKENS, run.endpoint.replyTokens.usual),
  });
  const sent = await send(run, request, { signal: run.signal });
  const { submitted } = run.history.state;
  const waits =
    submitted && (run.halted?.outcome === "interrupted" || submitted.some(({ priced }) => !priced));
  if (!("reply" in sent)) return waits && "ending" in sent ? sent.ending : undefined;
  const said = verdictOf(sent.reply);
  const ending: Ending = said === "yes" ? { outcome: "done" } : said === "no" ? doubt.ending : next;
  await run.record({ type: "confirmation", said, next: ending, usage: sent.usage, costUsd: sent.costUsd });
  return undefined;
}

function verdictOf({ content }: Reply): "yes" | "no" | "neither" {
  if (content.some((block) => block.type === "tool_use" && block.name === REPORT_FAILURE)) return "no";
  const word = /^\W*(\w+)/.exec(textOf(content))?.[1]?.toLowerCase();
  return word === "yes" || word === "no" ? word : "neither";
}
