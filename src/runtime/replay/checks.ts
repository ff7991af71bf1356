// Holds each recorded decision of the loop against what today's code decides.
import type { Fact, FactOf, Next } from "../../core/facts.ts";
import type { History } from "../../core/history.ts";
import { isObject } from "../../core/json.ts";
import type { Verdict } from "../../core/stop-reasons.ts";
import { clip, realName } from "../../core/text.ts";
import { markIn } from "../../policy/redact.ts";
import { verdictOn } from "../steps/generate.ts";
import { closingFacts } from "../steps/round.ts";
import { verdictOnScript } from "../steps/script.ts";
import { deed, otherwise } from "./stop.ts";

/** A timer may fire a little ahead of the clock that the journal reads. */
const TIMER_SLACK_MS = 50;

export async function checkReply(history: History, reply: FactOf<"reply">): Promise<void> {
  const { next, stop, content, note } = reply;
  // Format 1 took the model's answer for its word on the calls in doubt.
  const answered = typeof next === "object" && next.outcome === "done";
  if (answered && history.header?.version === 1 && history.undone.doubt) history.undone.confirm();
  // The caps on a reply come from the config and the prices of the day, so the journal is believed on those.
  const outOfMoney = typeof next === "object" && next.outcome === "limit" ? next : undefined;
  const today = await verdictOn(
    history,
    content,
    { stop, canGrow: note === undefined, outOfMoney },
    async () => reply.misfit,
  );
  const words = (verdict: Verdict) =>
    `${verdict.keep ? "keep" : "drop"} the reply, ${verdict.note ? "add a note, " : ""}then ${deed(verdict.next)}`;
  if (words(today) !== words(reply)) throw otherwise(reply, words(today), words(reply));
}

export async function checkScript(history: History, answer: FactOf<"answer">): Promise<void> {
  const today = deed((await verdictOnScript(history, async () => answer.misfit)) ?? "ask");
  const recorded = deed(answer.next ?? "ask");
  if (today !== recorded) throw otherwise(answer, today, recorded);
}

/** The call on record must be the one that the reply asks for. */
export function checkCall(history: History, id: string, facts: Fact[]): void {
  const asked = history.conversation.calls.find((call) => call.id === id);
  const intent = facts.find((fact) => fact.type === "intent" && fact.id === id);
  if (!asked || intent?.type !== "intent") return;
  const source = history.tools.get(asked.name)?.source;
  const tool = source ? realName(source) : intent.tool;
  // On the way to a server, keys may be renamed, handles filled in and secrets hidden. Plain values stay.
  const changed = Object.entries(isObject(asked.input) ? asked.input : {}).some(([key, value]) => {
    const sent = intent.args[key];
    if (typeof value === "object" || typeof value !== typeof sent || value === sent) return false;
    return !String(value).includes("{{result:") && !markIn(sent);
  });
  const words = (name: string, args: unknown) => `call ${name} ${clip(JSON.stringify(args), 300)}`;
  if (changed || tool !== intent.tool)
    throw otherwise(intent, words(tool, asked.input), words(intent.tool, intent.args));
}

/** `last` and `before` are the two facts that lead up to `answer`. */
export function checkClosing(history: History, answer: FactOf<"answer">, last?: Fact, before?: Fact): void {
  const [open] = history.conversation.open;
  if (open)
    throw otherwise(answer, `call ${open.name} as ${open.id}`, "answer the model with no such result");
  const due = closingFacts(history).find((fact) => fact.type === "note");
  // The only other notes are those that tell of a restart, a limit or a script, or go with a change of tools.
  const warned =
    last?.type === "note" &&
    !last.sessionsEnded &&
    !last.nearing &&
    !last.script &&
    (last.text === due?.text || before?.type !== "tools");
  const words = (warns: boolean) => `answer the model ${warns ? "with a" : "with no"} warning of repeats`;
  if (warned !== (due !== undefined)) throw otherwise(answer, words(!warned), words(warned));
}

/** Whether something outside the loop could have ended the run so, during the step `wanted`. */
export function isImposed(history: History, end: FactOf<"end">, wanted: Extract<Next, string>): boolean {
  const { used, limits } = history.state;
  const { ending } = end;
  switch (ending.outcome) {
    case "done":
    case "refused":
      return false;
    case "paused":
      return (
        wanted === "calls" &&
        ending.pending.every(({ id }) => history.conversation.open.some((call) => call.id === id))
      );
    case "limit":
      if (ending.limit === "time") return used.activeMs + end.ms + TIMER_SLACK_MS >= limits.maxSeconds * 1000;
      return ending.limit === "cost" && wanted !== "calls";
    default:
      return true;
  }
}
