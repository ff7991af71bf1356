// Runs one trial of a case in its own workspace, and judges it.

import { messageOf } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import type { Flags } from "../../core/facts.ts";
import { clip, realName } from "../../core/text.ts";
import { AnthropicModel } from "../../model/anthropic.ts";
import type { Throttle } from "../../model/throttle.ts";
import { unlessAborted } from "../../platform/abort.ts";
import type { Seat } from "../../rounds/rounds.ts";
import { Host } from "../../runtime/agent.ts";
import type { Ledger } from "../../store/batches.ts";
import { FileStore } from "../../store/file-store.ts";
import { storedResult } from "../../store/result.ts";
import { exitCodeOf } from "../../terminal/exit.ts";
import { callsIn, checkCalls } from "./checks/calls.ts";
import { checkCommand } from "./checks/command.ts";
import { checkFiles } from "./checks/files.ts";
import { checkText } from "./checks/text.ts";
import { type Exchange, playbackOf, type Recording, recorder } from "./recording.ts";
import type { Case, Suite } from "./suite.ts";
import { RUN_ID, type Workspace } from "./workspace.ts";

export interface Trial {
  /** Only a pass or a fail says anything of the agent. */
  status: "pass" | "fail" | "error" | "skipped";
  /** The assertions that failed, or why there is no verdict. */
  problems: string[];
  /** What this trial alone would make the command exit with. */
  exitCode: number;
  outcome?: RunResult["outcome"];
  cause?: RunResult["cause"];
  answer?: string;
  turns: number;
  calls: number;
  costUsd: number;
  seconds: number;
  /** Where its files and journal are kept, unless it passed. */
  kept?: string;
}

/** What the trials of one `eval` have in common. */
export interface Conditions {
  suite: Suite;
  flags: Flags;
  signal: AbortSignal;
  budget: Ledger | undefined;
  seat?: Seat;
  throttle: Throttle;
  onWarning(text: string): void;
}

/** Where the replies come from, or go to, besides the real model. */
export interface Tapes {
  play?: { recording: Recording; trial: number };
  record?: Exchange[];
}

export const NOT_RUN = { turns: 0, calls: 0, costUsd: 0, seconds: 0 };

export async function runTrial(
  one: Case,
  workspace: Workspace,
  conditions: Conditions,
  tapes: Tapes,
): Promise<Trial> {
  const { suite, flags, signal, budget, throttle, seat } = conditions;
  const { config, project, begun } = workspace;
  const playback = tapes.play && playbackOf(tapes.play.recording, tapes.play.trial, workspace, suite.ignore);
  const real = new AnthropicModel(config);
  const model = playback ?? (tapes.record ? recorder(real, workspace, tapes.record) : real);
  const store = new FileStore(workspace.root);
  const host = new Host(config, { model, store, signal, remember: false, throttle, transient: true });

  let result: RunResult;
  try {
    // A run would go on without a server that is not required, but that would be another agent's score.
    const down = await downServers(host, signal);
    if (down) return { ...NOT_RUN, status: "error", problems: [down], exitCode: exitCodeOf("unavailable") };
    result =
      (begun && (await endedIn(store))) ||
      (await host.drive(RUN_ID, {
        ...flags,
        allow: [...(one.allow ?? []), ...(flags.allow ?? [])],
        deny: [...(one.deny ?? []), ...(flags.deny ?? [])],
        ...(!begun && { message: one.task, input: one.input }),
        budget,
        seat,
        scriptsNeverPause: tapes.play?.recording.version === 1,
        onEvent: (event) => event.type === "notice" && conditions.onWarning(event.text),
      }));
  } finally {
    await host.close();
  }

  const { outcome, reason = "", answer, turns, calls, costUsd, seconds } = result;
  const trial = (status: Trial["status"], exitCode: number, problems: string[]): Trial => ({
    status,
    problems: host.parts.redactor.clean(problems),
    exitCode,
    outcome,
    cause: result.cause,
    answer: clip(answer, 2000),
    turns,
    calls,
    costUsd,
    seconds,
  });
  const interrupted = () => trial("skipped", exitCodeOf("interrupted"), ["Interrupted."]);
  if (outcome === "interrupted") return interrupted();
  const mismatch = playback?.mismatch(reason);
  if (mismatch)
    return trial("error", 1, [
      `The recording no longer matches: ${mismatch}\nIf the change is meant, record it again with --record.`,
    ]);
  if (result.cause === "shared_budget") return trial("skipped", exitCodeOf("limit"), [reason]);
  if (outcome === "failed" || outcome === "unauthorized" || outcome === "unavailable")
    return trial("error", exitCodeOf(outcome), [reason]);

  try {
    const problems = [
      ...checkResult(one, result),
      ...checkCalls(one.expect, await callsIn(store.read(RUN_ID)), project),
      ...checkFiles(one, project),
      ...(await checkCommand(one, suite, workspace, answer, signal)),
    ];
    if (problems.length === 0) return trial("pass", 0, []);
    return signal.aborted ? interrupted() : trial("fail", 1, problems);
  } catch (error) {
    return trial("error", 1, [`The trial could not be judged. ${messageOf(error)}`]);
  }
}

/** The result of a run that was over, but not yet judged, when its eval stopped. */
async function endedIn(store: FileStore): Promise<RunResult | undefined> {
  const last = (await store.ends(RUN_ID))?.last;
  if (last?.type !== "end" || ("cause" in last.ending && last.ending.cause === "shared_budget"))
    return undefined;
  const isOver = ["done", "limit", "paused", "refused", "incomplete"].includes(last.ending.outcome);
  return isOver ? storedResult(store, RUN_ID) : undefined;
}

/** Says which servers did not start, if any did not. */
export async function downServers(host: Host, signal: AbortSignal): Promise<string | undefined> {
  const catalog = await unlessAborted(host.parts.servers.catalog(), signal);
  const lines = catalog?.failures.map(
    ({ server, message }) => `The server "${server.name}" did not start: ${message}`,
  );
  return lines?.join("\n") || undefined;
}

function checkResult(
  { expect }: Case,
  { outcome, reason, pending, answer, turns, costUsd }: RunResult,
): string[] {
  const { outcome: wanted = "done", maxTurns = turns, maxCostUsd = costUsd } = expect;
  const calls = new Set(pending?.map((call) => `${realName(call)} (${call.why})`));
  const waiting = pending
    ? ` Nobody is asked in a trial, so the rules must allow ${[...calls].join(", ")}.`
    : "";
  return [
    outcome !== wanted &&
      `The run ended as "${outcome}", not "${wanted}".${reason ? ` ${reason}` : ""}${waiting}`,
    ...checkText("The answer", answer, expect.answer ?? {}),
    turns > maxTurns && `The run took ${turns} turns, and at most ${maxTurns} are expected.`,
    costUsd > maxCostUsd && `The run cost $${costUsd}, and at most $${maxCostUsd} is expected.`,
  ].filter((problem) => problem !== false);
}
