// After the API refuses a request: change the one thing at fault, or stop. The same request is never sent again.
import { blocksOf, isBlank, isMedia, isThinking } from "../../core/blocks.ts";
import type { Next, Repair } from "../../core/facts.ts";
import { nameOf } from "../../core/history.ts";
import { blocksAt, unsent } from "../../core/repair.ts";
import { realName } from "../../core/text.ts";
import type { Failure, ModelRequest } from "../../model/model.ts";
import { nothingToSumUp } from "./compact.ts";
import type { Run } from "./run.ts";

/** The API's codes for an image or document that it cannot use. Only a fault with no code is read for its words. */
const MEDIA_CODE = /^(image|media|document)_/;

export async function recover(run: Run, request: ModelRequest, failure: Failure): Promise<Next> {
  const { kind, message } = failure;
  if (kind === "too_long") return nothingToSumUp(run, message) ?? "compact";
  const found = repairFor(run, request, failure);
  if (!found) return { outcome: "failed", cause: "bad_request", reason: message };
  const { what, ...repair } = found;
  await run.record({ type: "repair", ...repair, reason: message });
  // Blank text is no loss to anyone.
  if (repair.drop !== "blanks") run.notice(`${message}\nGoing on without ${what}.`);
  return "ask";
}

function repairFor(
  { history }: Run,
  request: ModelRequest,
  { message, code, paths = [] }: Failure,
): (Repair & { what: string }) | undefined {
  const { messages } = history.conversation;
  if (blocksAt(messages, paths).some(isMedia))
    return { drop: "media", paths, what: "the images and documents that it names" };
  const media = unsent(messages).flatMap(blocksOf).some(isMedia);
  const latestMedia = { drop: "media", what: "the latest images and documents" } as const;
  if (code && MEDIA_CODE.test(code)) return media ? latestMedia : undefined;

  const definition = request.tools[Number(/\btools\.(\d+)\b/.exec(message)?.[1])];
  const tool = definition && history.tools.get(nameOf(definition));
  if (tool?.source) return { drop: "tool", name: tool.name, what: `the tool ${realName(tool.source)}` };

  const holds = (test: (block: { type: string }) => boolean) =>
    messages.some(({ content }) => content.some(test));
  if (/text content blocks/.test(message) && holds(isBlank)) return { drop: "blanks", what: "blank text" };
  const aboutBlocks = /messages\.\d|signature|thinking`? blocks?/.test(message);
  const parameters = [
    ["container", request.container, /container/i, "the code sandbox's earlier files"],
    [
      "format",
      request.outputSchema,
      /output_config\.format|schema|grammar/i,
      "the API's own check of the answer's schema",
    ],
    ["effort", request.effort, /effort/i, "the effort setting"],
    [
      "thinking",
      !aboutBlocks && request.thinking,
      /thinking|anthropic-beta/i,
      "asking for the model's thinking",
    ],
  ] as const;
  const [name, , , what = ""] = parameters.find(([, sent, words]) => sent && words.test(message)) ?? [];
  if (name) return { drop: "parameter", name, what };

  if (/thinking/.test(message) && holds(isThinking))
    return { drop: "thinking", what: "the model's earlier thinking" };
  return !code && media && /image|pdf|document|media/i.test(message) ? latestMedia : undefined;
}
