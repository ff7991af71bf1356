// After a call has failed, or near a limit, often only the model knows whether the task was done. So it is asked.
import { hostNote, type Message, textOf } from "../../core/blocks.ts";
import type { Ending } from "../../core/facts.ts";
import { NO_USAGE, type State } from "../../core/state.ts";
import type { Reply } from "../../model/model.ts";
import { connect } from "./connect.ts";
import { buildRequest } from "./request.ts";
import type { Run } from "./run.ts";
import { send } from "./send.ts";

/** Room to think before the one word. */
const REPLY_TOKENS = 4000;
const RESERVATION = /\b(no|not|never|cannot|unable|except|but)\b|n['’]t\b/i;
const DONE: Ending = { outcome: "done" };

/** The question stays out of the conversation, so the answer to the task stands as it was given. */
export async function confirm(run: Run): Promise<State> {
  const unfit = await connect(run);
  if (unfit) return run.state(unfit);
  const { undone, conversation } = run.history;
  const { doubt, ending: unconfirmed = DONE } = undone;
  const failed = doubt?.calls ? `These calls did not succeed:\n${doubt.calls}\n` : "";
  const text = hostNote(`${failed}Is all of the task done? Reply with only YES or NO.`);
  const question: Message = { role: "user", content: [{ type: "text", text }] };
  const request = buildRequest(run, {
    purpose: "confirm",
    messages: [...conversation.messages, question],
    outputSchema: undefined,
    maxTokens: Math.min(REPLY_TOKENS, run.endpoint.replyTokens.usual),
  });
  const sent = await send(run, request, { signal: run.signal });
  // `resume`, or a batch's rerun, asks again. Near a limit it would rather go on with the task.
  if ("ending" in sent && !(undone.nearing && isOwnLimit(sent.ending))) return run.state(sent.ending);

  const { usage = NO_USAGE, costUsd = 0 } = "reply" in sent ? sent : {};
  const said = "reply" in sent ? verdictOf(sent.reply) : "nothing";
  const notDone = doubt?.ending ?? unconfirmed;
  const next = { yes: DONE, no: notDone, nothing: notDone, neither: unconfirmed }[said];
  await run.record({ type: "confirmation", said, next, usage, costUsd });
  return run.state();
}

const isOwnLimit = (ending: Ending) => ending.outcome === "limit" && ending.cause !== "shared_budget";

function verdictOf({ content, stop }: Reply): "yes" | "no" | "neither" {
  const text = textOf(content);
  // A model that calls a tool has more to do, or reports its failure.
  if (content.some((block) => block.type === "tool_use") || RESERVATION.test(text)) return "no";
  return stop === "end_turn" && /^[\W_]*yes/i.test(text) ? "yes" : "neither";
}
