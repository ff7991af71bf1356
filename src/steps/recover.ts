// After the API refuses a request: change the one thing at fault, or stop. The same request is never sent again.
import { blocksOf, isMedia, isThinking } from "../core/blocks.ts";
import type { FactOf, Next } from "../core/facts.ts";
import { nameOf } from "../core/history.ts";
import { unsent } from "../core/repair.ts";
import { realName } from "../core/text.ts";
import type { Failure } from "../model/model.ts";
import type { Run } from "./run.ts";

export async function recover(run: Run, { kind, message }: Failure): Promise<Next> {
  if (kind === "too_long") return "compact";
  const repair = repairFor(run, message);
  if (!repair) return { outcome: "failed", reason: message };
  await run.record({ type: "repair", drop: repair.drop, name: repair.name, reason: message });
  run.notice(`${message}\nGoing on without ${repair.what}.`);
  return "ask";
}

function repairFor(
  { history }: Run,
  message: string,
): (Pick<FactOf<"repair">, "drop" | "name"> & { what: string }) | undefined {
  const { messages } = history.conversation;
  const definition = history.definitions[Number(/\btools\.(\d+)\b/.exec(message)?.[1])];
  const tool = definition && history.tools.get(nameOf(definition));
  if (tool?.source) return { drop: "tool", name: tool.name, what: `the tool ${realName(tool.source)}` };

  if (/thinking/.test(message) && messages.some(({ content }) => content.some(isThinking))) {
    return { drop: "thinking", what: "the model's earlier thinking" };
  }
  if (/image|pdf|document|media/i.test(message) && unsent(messages).flatMap(blocksOf).some(isMedia)) {
    return { drop: "media", what: "the latest images and documents" };
  }
  return undefined;
}
