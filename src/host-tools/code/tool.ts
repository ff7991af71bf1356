// run_code: runs the model's script, which calls tools and reads results.
import { isVisible, withOwnText } from "../../bridge/result.ts";
import type { PendingCall } from "../../core/facts.ts";
import type { History } from "../../core/history.ts";
import { findLeaf } from "../../core/json.ts";
import { noResult, unknown } from "../../core/outcomes.ts";
import type { KeptValue } from "../../core/result-value.ts";
import type { HostTool } from "../tool.ts";

const NOTHING = "The script returned nothing. Use `return` to give an answer.";
/** The model cannot see one, and it would spoil the first name in a table's header. */
const BYTE_ORDER_MARK = "A text that the script read starts with a byte-order mark, which trim() removes.";
const isMended = (leaf: unknown): leaf is string => typeof leaf === "string" && leaf.includes("\ufffd");

export const runCode: HostTool<{ code: string }> = {
  definition: {
    name: "run_code",
    description:
      'Run JavaScript in a sandbox (no files or network) to make many calls or filter large results. `await call("server.tool", args)` and `await readResult(id)` give {text, data} or throw. You see only what you return or log.',
    input_schema: { type: "object", properties: { code: { type: "string" } }, required: ["code"] },
  },
  offered: ({ sizes }) => sizes.codeMode,
  exclusive: true,

  async run({ code }, context) {
    const { signal } = context;
    const sandbox = await import("./run.ts");
    await context.begin({ code });
    let fault: unknown;
    const damage = new Set<string>();
    let hasMark = false;
    const noted = (source: string, value: KeptValue) => {
      hasMark ||= value.text?.startsWith("\ufeff") === true;
      if (value.damage) damage.add(`${source}: ${value.damage}`);
      return value;
    };
    const callServer: typeof context.callServer = (...call) =>
      context.callServer(...call).catch((error) => {
        // Broken storage is not the script's to catch.
        fault ??= error;
        throw error;
      });
    const pending: PendingCall[] = [];
    const stop = new AbortController();
    const ran = await sandbox.runCode(code, {
      signal,
      stop: stop.signal,
      flawIn: (input) =>
        damage.size > 0 && findLeaf(input, isMended)
          ? `it would pass on U+FFFD from ${[...damage][0]}`
          : undefined,
      refuse: (name, why) => callServer(name, {}, why),
      async call(name, input) {
        const outcome = await callServer(name, input);
        if (outcome.pending) {
          pending.push(...outcome.pending);
          stop.abort(`The script was stopped at ${name}, which needs approval.`);
        }
        // So that a dry run lists the later calls too. Only a script that uses this result throws.
        if (outcome.status === "skipped")
          return { dataFlaw: "The call was not made, since this is a dry run." };
        if (outcome.status !== "ok") throw new Error(outcome.text);
        return noted(name, outcome.value);
      },
      async readResult(id) {
        const stored = await context.valueOfResult(id);
        if (stored === undefined) throw new Error(noResult(id));
        return noted(id, stored);
      },
    });
    if (fault) throw fault;
    const { text, isError, script } = ran;
    const notes = [...(ran.notes ?? []), ...(hasMark ? [BYTE_ORDER_MARK] : []), ...damage];
    if (!isError && pending.length === 0) {
      const outcome = withOwnText(isVisible(text) ? text : NOTHING, text);
      if (ran.mixed) outcome.own = { text, ...outcome.own, mixed: "logged lines beside what was returned" };
      // What the script returns could otherwise carry the damage on by a handle.
      if (damage.size > 0 && isMended(text)) outcome.own = { text, damage: notes.pop() };
      return { status: "ok", ...outcome, notes, script };
    }
    notes.push(...callsMadeBy(context.history, context.id));
    const failure = signal.aborted
      ? unknown("the script was stopped")
      : { status: "error" as const, text, script };
    return { ...failure, notes, ...(pending.length > 0 && { pending }) };
  },
};

/** What the model must know of a script that did not finish. */
export function callsMadeBy({ conversation }: History, id: string): string[] {
  const counts = new Map<string, number>();
  for (const { intent, result } of conversation.records.values()) {
    if (intent?.parent !== id) continue;
    const kind = `${intent.tool} (${!result || result.status === "unknown" ? "outcome unknown" : result.status})`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  const list = [...counts].map(([kind, count]) => `${count} × ${kind}`).join(", ");
  return list ? [`The script had already made these calls, which are not undone: ${list}.`] : [];
}
