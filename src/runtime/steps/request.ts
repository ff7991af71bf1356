// Builds the request that a run would send now.
import { answerSchema } from "../../bridge/answer-schema.ts";
import type { Setup } from "../../core/facts.ts";
import { definitionsOf } from "../../core/history.ts";
import type { JsonObject } from "../../core/json.ts";
import { HOST_TOOLS } from "../../host-tools/registry.ts";
import { definitionOf } from "../../host-tools/search/definitions.ts";
import { deferring } from "../../model/deferral.ts";
import type { ModelRequest, Prompt } from "../../model/model.ts";
import { promptSize } from "../../model/size.ts";
import type { Run } from "./run.ts";

const SMALLEST_REPLY = 1024;
const withoutDeferral = deferring(HOST_TOOLS.flatMap((tool) => (tool.onDemand ? tool.definition.name : [])));

export function wasCut({ history: { lastReply } }: Run): boolean {
  return lastReply?.stop === "max_tokens" && !lastReply.keep;
}

/** The output schema as the endpoint can enforce it, if it can. */
export function formatOf({ history, endpoint }: Run): JsonObject | undefined {
  const schema = history.outputSchema;
  return schema &&
    Object.keys(schema).length > 0 &&
    endpoint.structuredOutput &&
    !history.refused.has("format")
    ? answerSchema(schema)
    : undefined;
}

export function thinkingShown({ history, endpoint, parts }: Run): ModelRequest["thinking"] {
  if (history.refused.has("thinking")) return undefined;
  return parts.config.thinking && endpoint.thinking ? "summary" : endpoint.notes ? "notes" : undefined;
}

export type Changes = Partial<Prompt & Pick<ModelRequest, "purpose" | "maxTokens">>;

/** `guess` stands in for a setup that is not on record yet. */
export function buildRequest(run: Run, changes: Changes = {}, guess?: Setup): ModelRequest {
  const { history, endpoint } = run;
  const { effort } = run.parts.config;
  const setup = guess ?? history.setup;
  if (!setup) throw new Error("A request was built before the run's setup.");
  const schema = history.outputSchema;
  const outputSchema = formatOf(run);
  const wanted =
    schema && !outputSchema && `Give your final answer as bare JSON that fits: ${JSON.stringify(schema)}`;
  const prompt: Prompt = {
    system: setup.system,
    situation:
      wanted && !setup.situation.includes(wanted) ? `${setup.situation}\n${wanted}` : setup.situation,
    tools: guess ? definitionsOf(guess.tools) : history.definitions,
    messages: history.conversation.messages,
    outputSchema,
    ...changes,
  };
  // The count on record is of this conversation, and says nothing of a request that starts afresh.
  const same = prompt.messages[0] === history.conversation.messages[0];
  const size = promptSize(prompt, endpoint, same ? history.conversation.measured : undefined);
  const longest = changes.maxTokens ?? endpoint.replyTokens[wasCut(run) ? "raised" : "usual"];
  return {
    runId: run.id,
    purpose: changes.purpose ?? "reply",
    model: run.target.model,
    endpoint,
    size,
    effort: history.refused.has("effort") ? undefined : endpoint.efforts.find((one) => one === effort),
    thinking: thinkingShown(run),
    container: history.container,
    offered: () =>
      [...history.tools.values()].flatMap(({ name, definition, source }) => {
        const tool = source && run.catalog?.get(source);
        return definition ?? (tool ? definitionOf(name, tool, true) : []);
      }),
    ...(endpoint.deferral ? prompt : withoutDeferral(prompt, endpoint.local)),
    maxTokens: Math.min(longest, Math.max(SMALLEST_REPLY, endpoint.windowTokens - size.likely)),
  };
}
