// Builds the request that a run would send now.
import { answerSchema } from "../bridge/answer-schema.ts";
import type { Setup } from "../core/facts.ts";
import { definitionsOf } from "../core/history.ts";
import type { ModelRequest } from "../model/model.ts";
import { type PromptSize, promptSize } from "../model/size.ts";
import type { Run } from "./run.ts";

const GROWTH = 4;
const SMALLEST_REPLY = 1024;

export interface Sized {
  request: ModelRequest;
  size: PromptSize;
}

/** The usual cap on a reply, and the one for a second try after a call was cut. */
export function replyCaps({ parts, tariff }: Run): { usual: number; raised: number } {
  const usual = Math.min(parts.config.maxTokens, tariff.maxTokens);
  return {
    usual,
    raised: tariff.guessed ? usual * 2 : Math.min(usual * GROWTH, Math.max(tariff.maxTokens, usual)),
  };
}

export function wasCut({ history: { lastReply } }: Run): boolean {
  return lastReply?.stop === "max_tokens" && !lastReply.keep;
}

/** `guess` stands in for a setup that is not on record yet. */
export function buildRequest(run: Run, changes: Partial<ModelRequest> = {}, guess?: Setup): Sized {
  const { history, parts } = run;
  const setup = guess ?? history.setup;
  if (!setup) throw new Error("A request was built before the run's setup.");
  const schema = history.header?.outputSchema;
  const request: ModelRequest = {
    runId: run.id,
    purpose: "reply",
    model: run.modelName,
    plain: setup.plain,
    system: setup.system,
    situation: setup.situation,
    tools: guess ? definitionsOf(guess.tools) : history.definitions,
    messages: history.conversation.messages,
    maxTokens: replyCaps(run)[wasCut(run) ? "raised" : "usual"],
    effort: parts.config.effort,
    outputSchema: schema && answerSchema(schema),
    container: history.state.midTurn ? history.lastReply?.container : undefined,
    ...changes,
  };
  // The count on record is of this conversation, and says nothing of a request that starts afresh.
  const same = request.messages[0] === history.conversation.messages[0];
  const size = promptSize(request, same ? history.conversation.measured : undefined);
  request.maxTokens = Math.min(
    request.maxTokens,
    Math.max(SMALLEST_REPLY, run.tariff.windowTokens - size.likely),
  );
  return { request, size };
}
