// Keeps each result's own value where the model was shown something else, and finds it again.

import { isMedia } from "../../core/blocks.ts";
import type { ResultBlock } from "../../core/facts.ts";
import { stringifyExact } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import type { Outcome } from "../../core/outcomes.ts";
import { type KeptValue, ownOf } from "../../core/result-value.ts";
import { sha256 } from "../../platform/sha256.ts";
import { storedText } from "../../store/stored-text.ts";
import type { Run } from "./run.ts";

/** No call's id has a colon. */
const keyOf = (id: string) => `value:${id}`;

export function valueOfOutcome(outcome: Outcome): KeptValue {
  const { files, ...own } = ownOf(outcome);
  const summaries = files?.map(({ type, bytes }) => ({
    type,
    size: bytes.length,
    sha256: sha256(bytes),
  }));
  return { ...own, files: summaries, data: outcome.data };
}

/** Under its key, if there is one. */
export function valueToKeep(id: string, outcome: Outcome): Record<string, string> {
  return outcome.own && outcome.status === "ok"
    ? { [keyOf(id)]: stringifyExact(valueOfOutcome(outcome)) }
    : {};
}

/** The value of any earlier result, even one that a summary has replaced. */
export async function resultValue(run: Run, id: string): Promise<KeptValue | undefined> {
  const kept = await storedText(run.parts.store, run.id, keyOf(id));
  if (kept !== undefined) return parseExact(kept) as KeptValue;
  const shown = await shownResult(run, id);
  // Earlier releases kept no value for a result with media.
  return shown && (shown.hasMedia ? {} : ownOf(shown));
}

/** The whole of the text that the model was shown, or given a preview of. */
export async function resultText(run: Run, id: string): Promise<string | undefined> {
  return (await shownResult(run, id))?.text;
}

async function shownResult(run: Run, id: string): Promise<{ text: string; hasMedia?: boolean } | undefined> {
  const stored = await storedText(run.parts.store, run.id, id);
  if (stored !== undefined) return { text: stored };
  if (!run.history.callIds.has(id)) return undefined;
  const content = recentContent(run, id) ?? (await recordedContent(run, id));
  const [first] = content ?? [];
  return content && { text: first?.type === "text" ? first.text : "", hasMedia: content.some(isMedia) };
}

function recentContent({ history: { conversation } }: Run, id: string) {
  for (let at = conversation.messages.length - 1; at >= 0; at--) {
    for (const block of conversation.messages[at]?.content ?? []) {
      if (block.type === "tool_result" && block.tool_use_id === id) return block.content as ResultBlock[];
    }
  }
  return undefined;
}

async function recordedContent(run: Run, id: string) {
  for await (const fact of run.parts.store.read(run.id))
    if (fact.type === "result" && fact.id === id) return fact.content;
  return undefined;
}
