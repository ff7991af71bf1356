// The steps of a round of calls: approve them, run each, answer them all.
import type { Ending, FactBody, PendingCall } from "../../core/facts.ts";
import { repeatWarning } from "../../core/guards.ts";
import type { History } from "../../core/history.ts";
import type { PlannedCall } from "../../core/loop.ts";
import { denied, overtakenByPause, unknown } from "../../core/outcomes.ts";
import { repeats, withRound } from "../../core/progress.ts";
import type { State } from "../../core/state.ts";
import { plural } from "../../core/text.ts";
import { callsMadeBy } from "../../host-tools/code/tool.ts";
import { digest } from "../../platform/paths.ts";
import { callServer, settle } from "./call.ts";
import { followBatch } from "./flags.ts";
import { callHost, placeOf } from "./host-calls.ts";
import { keepWarm, RENEWALS } from "./keep-warm.ts";
import { permit } from "./permit.ts";
import { tellOfRestarts } from "./restarts.ts";
import type { Run } from "./run.ts";
import { showOutput, verdictOnScript } from "./script.ts";
import { reportOnScript } from "./script-report.ts";
import { ready, syncTools } from "./tools.ts";
import { type Vetted, vet } from "./vet.ts";
import { warnOfLimits } from "./wrap-up.ts";

const WAITING_MS = 2000;

/** Nothing runs until all is decided, since a later call may depend on an earlier one. */
export async function approve(run: Run): Promise<{ calls: PlannedCall[] } | { ending: Ending }> {
  await run.stopWarming?.();
  run.stopWarming = keepWarm(run, RENEWALS.calls);
  await followBatch(run);
  const ending = await ready(run);
  if (ending && !run.halted) return { ending };
  const { open, records } = run.history.conversation;
  const pending: PendingCall[] = [];
  const ahead: Vetted[] = [];
  for (const call of open) {
    const theirs =
      run.history.tools.get(call.name)?.source !== undefined || !run.history.tools.has(call.name);
    if (run.halted || !run.catalog || !theirs || records.get(call.id)?.intent) continue;
    if (run.hooks.recorded?.(call.id)) continue;
    const vetted = await vet(run, run.catalog, call);
    const permission = "tool" in vetted && (await permit(run, call.id, vetted, ahead));
    if (permission && !("refused" in permission)) ahead.push(vetted);
    if (permission && "pending" in permission) pending.push({ ...permission.pending, parent: call.parent });
  }
  if (pending.length > 0 && !run.halted) return { ending: pauseFor(pending) };
  return { calls: open.map(({ id, name }) => ({ id, ...placeOf(run, name) })) };
}

function pauseFor(pending: PendingCall[]): Ending {
  return { outcome: "paused", pending, reason: `Waiting for approval of ${plural(pending.length, "call")}.` };
}

export async function call(run: Run, id: string): Promise<void> {
  const { open, records, waiting, script } = run.history.conversation;
  const asked = open.find((one) => one.id === id);
  if (!asked) return;
  const outcome = await settle(run, asked, async () => {
    // An intent with no result is from a process that died. The call is never sent twice.
    if (records.get(id)?.intent) {
      return {
        ...unknown("the host stopped before the result came, and its servers have restarted"),
        notes: callsMadeBy(run.history, id),
      };
    }
    const { decision } = records.get(id) ?? {};
    if (decision?.choice === "deny") return denied("the user", decision.reason);
    // The script is gone, so its call is left for the next one to make.
    if (asked.parent) return callServer(run, { ...asked, overtaken: true });
    if (waiting.length > 0) return overtakenByPause();
    return (await callHost(run, asked)) ?? callServer(run, asked);
  });
  if (id === script?.id) showOutput(run, outcome);
}

export async function answer(run: Run): Promise<State> {
  if (run.history.state.next !== "calls") return run.state();
  await run.stopWarming?.();
  const { waiting, records } = run.history.conversation;
  const pending = waiting.filter(({ id }) => !records.get(id)?.result);
  if (pending.length > 0) return run.state(pauseFor(pending));
  await syncTools(run);
  await tellOfRestarts(run);
  let misfit: string | undefined;
  const check = async (value: unknown) => {
    misfit = await run.hooks.checkAnswer?.(value);
    return misfit;
  };
  // A replay goes on to the rounds of later messages.
  const next = run.hooks.recorded ? undefined : await verdictOnScript(run.history, check);
  if (!next) await warnOfLimits(run);
  await run.record([...(await reportOnScript(run, next)), ...closingFacts(run.history, { next, misfit })]);
  const text = next && run.history.result(next).answer;
  if (text) run.emit({ type: "text", text });
  return run.state();
}

/** The facts that close a round whose calls all have results. */
export function closingFacts(
  { state, conversation }: History,
  verdict: { next?: Ending; misfit?: string } = {},
): FactBody[] {
  const digests = conversation.calls.map(({ id }) => {
    const result = conversation.records.get(id)?.result;
    // A long poll or a sleep gives the same result each time, but waiting is not looping.
    return result?.status === "ok" && result.tookMs >= WAITING_MS ? id : result?.digest;
  });
  const round = digest(digests.sort().join());
  const warning = state.queued
    ? undefined
    : repeatWarning(repeats(withRound(state.rounds, round)), state.limits);
  const facts: FactBody[] = warning ? [{ type: "note", text: warning }] : [];
  return [...facts, { type: "answer", digest: round, ...verdict }];
}
