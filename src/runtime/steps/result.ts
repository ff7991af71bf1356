// Records a call's outcome as the model will see it. A large text is stored, and previewed.
import { NO_OUTPUT } from "../../bridge/result.ts";
import { hostNote } from "../../core/blocks.ts";
import { resultOf } from "../../core/events.ts";
import type { ResultBlock, ResultFact } from "../../core/facts.ts";
import { canonical, isObject } from "../../core/json.ts";
import type { Outcome } from "../../core/outcomes.ts";
import { firstLine, realName } from "../../core/text.ts";
import { preview } from "../../host-tools/results/read.ts";
import { digest } from "../../platform/paths.ts";
import type { Run } from "./run.ts";

export interface Call {
  id: string;
  /** The model's name for the tool, or `server.tool`. */
  name: string;
  input: unknown;
  /** The run_code call that is making this one. */
  parent?: string;
}

export function resultFact(
  run: Run,
  call: Call,
  outcome: Outcome,
  tookMs = 0,
  shown = outcome.text,
): ResultFact {
  const { intent } = run.history.conversation.records.get(call.id) ?? {};
  const source = run.history.tools.get(call.name)?.source;
  const tool = intent?.tool ?? (source ? realName(source) : (outcome.toolId ?? call.name));
  const { status, by, blocks = [], notes = [] } = outcome;
  const text = (words: string): ResultBlock[] => (words.trim() ? [{ type: "text", text: words }] : []);
  const content = [...text(shown), ...blocks];
  if (content.length === 0) content.push(...text(NO_OUTPUT));
  content.push(...notes.flatMap((note) => text(hostNote(note))));
  return {
    type: "result",
    id: call.id,
    parent: call.parent,
    tool,
    args: intent ? undefined : isObject(call.input) ? call.input : {},
    status,
    by,
    content,
    stored: shown !== outcome.text || undefined,
    session: outcome.session,
    tookMs,
    digest: digest(canonical([tool, call.input, status, digest(outcome.text), blocks])),
  };
}

export async function recordResult(run: Run, call: Call, outcome: Outcome, tookMs: number): Promise<void> {
  let shown = outcome.text;
  if (Buffer.byteLength(shown) > run.sizes.storeAboveBytes) {
    await run.journal.putResult(call.id, shown);
    // No model reads the result of a call that code made, so its shape is not worked out.
    shown = call.parent ? firstLine(shown) : preview(call.id, shown, run.sizes);
  }
  const fact = resultFact(run, call, outcome, tookMs, shown);
  const args = fact.args ?? run.history.conversation.records.get(call.id)?.intent?.args ?? {};
  await run.record(fact);
  const { id, parent, tool } = fact;
  run.emit({
    type: "result",
    id,
    parent,
    tool,
    args,
    ...resultOf(outcome),
    summary: firstLine(outcome.text),
    ms: tookMs,
  });
}

/** The whole text of any earlier result, even one that a summary has replaced. */
export async function resultText(run: Run, id: string): Promise<string | undefined> {
  const stored = await run.parts.store.getResult(run.id, id);
  if (stored !== undefined || !run.history.callIds.has(id)) return stored;
  const content = recentContent(run, id) ?? (await recordedContent(run, id));
  const [first] = content ?? [];
  return content && (first?.type === "text" && first.text !== NO_OUTPUT ? first.text : "");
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
