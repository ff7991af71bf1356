// Records a call's outcome as the model will see it. A large text is stored, and previewed.
import { isVisible } from "../../bridge/result.ts";
import { hostNote } from "../../core/blocks.ts";
import { resultOf } from "../../core/events.ts";
import type { ResultBlock, ResultFact } from "../../core/facts.ts";
import { canonical, isObject } from "../../core/json.ts";
import type { Outcome } from "../../core/outcomes.ts";
import { lossesOf, NO_OUTPUT } from "../../core/result-value.ts";
import { firstLine, realName } from "../../core/text.ts";
import { preview } from "../../host-tools/results/read.ts";
import { jsonBytes } from "../../model/size.ts";
import { digest } from "../../platform/paths.ts";
import { keep } from "./keep.ts";
import { withinRound } from "./media-room.ts";
import type { Run } from "./run.ts";
import { valueToKeep } from "./values.ts";

export interface Call {
  id: string;
  /** The model's name for the tool, or `server.tool`. */
  name: string;
  input: unknown;
  /** The run_code call that is making this one. */
  parent?: string;
  /** Why that script could not hand over the arguments. */
  flaw?: string;
  /** A script has been stopped for approval, so this call is decided and not made. */
  overtaken?: boolean;
}

/** An error may be a lookup's answer, so it counts as a failed write only where the server marks its reads. */
function readOnlyOf({ catalog }: Run, id: string, status: Outcome["status"]): boolean | undefined {
  const tool = catalog?.named(id);
  const marksReads = () => catalog?.tools.some((one) => one.server === tool?.server && one.readOnly);
  return status === "error" && !marksReads() ? undefined : tool?.readOnly;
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
  const text = (words: string): ResultBlock[] => (isVisible(words) ? [{ type: "text", text: words }] : []);
  const content = [...text(shown), ...(call.parent ? blocks : withinRound(run, blocks))];
  if (content.length === 0) content.push(...text(NO_OUTPUT));
  content.push(...[...lossesOf(outcome), ...notes].flatMap((note) => text(hostNote(note))));
  return {
    type: "result",
    id: call.id,
    parent: call.parent,
    tool,
    args: intent ? undefined : isObject(call.input) ? call.input : {},
    status,
    by,
    readOnly: readOnlyOf(run, tool, status),
    content,
    stored: shown !== outcome.text || undefined,
    output: call.id === run.history.conversation.script?.id ? outcome.script?.output : undefined,
    pending: outcome.pending,
    session: outcome.session,
    tookMs,
    digest: digest(canonical([tool, call.input, status, digest(outcome.text), blocks])),
  };
}

/** A model that has read one of a tool's results at length will want the next too, and a preview costs it a turn. */
function isWanted({ history, sizes }: Run, { id, parent }: Call, bytes: number): boolean {
  const { calls, records } = history.conversation;
  const tool = records.get(id)?.intent?.tool;
  return (
    !parent && tool !== undefined && history.readAtLength.has(tool) && bytes * calls.length <= sizes.readBytes
  );
}

export async function recordResult(run: Run, call: Call, outcome: Outcome, tookMs: number): Promise<void> {
  const size = Buffer.byteLength(outcome.text);
  const isLarge = size > run.sizes.storeAboveBytes;
  const whole = isLarge && !outcome.sized && !isWanted(run, call, size) ? outcome.text : undefined;
  const { kept, bytes } = await keep(run, { [call.id]: whole, ...valueToKeep(call.id, outcome) });
  // No model reads the result of a call that code made, so its shape is not worked out.
  const shown = whole && (call.parent ? firstLine(whole) : preview(call.id, whole, run.sizes));
  const fact = resultFact(run, call, outcome, tookMs, shown);
  const args = fact.args ?? run.history.conversation.records.get(call.id)?.intent?.args ?? {};
  await run.record({
    ...fact,
    long: (isLarge && outcome.sized) || undefined,
    kept,
    bytes: bytes + jsonBytes([args, fact.content]),
  });
  const { id, parent, tool } = fact;
  for (const loss of lossesOf(outcome)) run.notice(`${tool}: ${loss}`);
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
