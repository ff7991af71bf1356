// Runs a suite's trials side by side, in a scratch folder that keeps only those worth a look.
import { setMaxListeners } from "node:events";
import { mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { Host } from "../../runtime/agent.ts";
import { exitCodeOf } from "../../terminal/exit.ts";
import { catalogOf } from "../shared/host.ts";
import { vetCalls } from "./checks/calls.ts";
import { type Exchange, type Recording, saveRecording } from "./recording.ts";
import type { Case } from "./suite.ts";
import { type Conditions, downServers, NOT_RUN, runTrial, type Trial } from "./trial.ts";
import { makeWorkspace } from "./workspace.ts";

export interface Plan extends Conditions {
  config: string | undefined;
  concurrency: number;
  record: boolean;
  /** Set to play from recordings. */
  recordings: Map<Case, Recording> | undefined;
  onTrial(one: Case, index: number, trial: Trial): void;
}

export const isScored = ({ status }: Trial) => status === "pass" || status === "fail";

const remove = (path: string) => rmSync(path, { recursive: true, force: true, maxRetries: 3 });

export async function runSuite(plan: Plan): Promise<Map<Case, Trial[]>> {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "toolhelm-eval-")));
  try {
    await preflight(join(scratch, "preflight"), plan);
    return await runTrials(scratch, plan);
  } finally {
    if (readdirSync(scratch).length === 0) remove(scratch);
  }
}

/** Finds what is wrong with the config or the suite before anything is spent. */
async function preflight(root: string, { suite, config: path, signal, onWarning }: Plan): Promise<void> {
  let host: Host | undefined;
  try {
    const { config, warnings } = await makeWorkspace(root, suite, suite.cases[0] as Case, path);
    for (const warning of [...config.warnings, ...warnings]) onWarning(warning);
    host = new Host(config, { remember: false });
    const down = await downServers(host, signal);
    if (down)
      throw new ToolhelmError("servers", `${down}\nAn eval needs every server. Mend it, or disable it.`);
    vetCalls(suite, config, await catalogOf(host, signal));
    for (const { at, memory } of suite.cases) {
      if (memory && !config.servers.some(({ builtin }) => builtin === "memory"))
        suite.document.report(
          [...at, "memory"],
          'The agent has no { "builtin": "memory" } server to hold them.',
        );
    }
    suite.document.finish();
  } finally {
    await host?.close();
    remove(root);
  }
}

async function runTrials(scratch: string, plan: Plan): Promise<Map<Case, Trial[]>> {
  const { suite, signal } = plan;
  // Every trial in flight listens.
  setMaxListeners(0, signal);
  /** Once set, it is the fate of every trial that has not started. */
  let halt: Trial | undefined;

  const attempt = async (one: Case, index: number, record: Exchange[] | undefined): Promise<Trial> => {
    if (signal.aborted)
      return {
        ...NOT_RUN,
        status: "skipped",
        problems: ["Interrupted."],
        exitCode: exitCodeOf("interrupted"),
      };
    if (halt) return halt;
    // Every path has one length, so that sizes and cuts in results do not vary with the trial.
    const root = mkdtempSync(join(scratch, "trial-"));
    const recording = plan.recordings?.get(one);
    const trial = await makeWorkspace(root, suite, one, plan.config)
      .then((workspace) =>
        runTrial(one, workspace, plan, { record, play: recording && { recording, trial: index } }),
      )
      .catch((error): Trial => ({ ...NOT_RUN, status: "error", problems: [messageOf(error)], exitCode: 1 }));
    const { status, outcome, problems, exitCode } = trial;
    if (status === "skipped" || (outcome === "unauthorized" && trial.cause !== "forbidden"))
      halt ??= { ...NOT_RUN, status, problems, exitCode };
    if (status === "fail" || (status === "error" && trial.turns > 0)) return { ...trial, kept: root };
    remove(root);
    return trial;
  };

  // Every case gets its first trial before any gets its second, so a budget that runs out cuts them evenly.
  const atOnce = pLimit(plan.concurrency);
  const started = suite.cases.map((one) => ({
    one,
    trials: [] as Promise<Trial>[],
    tapes: [] as Exchange[][],
  }));
  const rounds = Math.max(...suite.cases.map(({ trials }) => trials));
  for (let index = 0; index < rounds; index++) {
    for (const { one, trials, tapes } of started.filter((entry) => index < entry.one.trials)) {
      if (plan.record) tapes.push([]);
      trials.push(
        atOnce(async () => {
          const trial = await attempt(one, index, tapes[index]);
          plan.onTrial(one, index, trial);
          return trial;
        }),
      );
    }
  }
  const finished = started.map(async ({ one, trials: running, tapes }) => {
    const trials = await Promise.all(running);
    if (plan.record && !trials.every(isScored))
      plan.onWarning(`"${one.name}" is not recorded: not every trial got a verdict.`);
    else if (plan.record) {
      try {
        saveRecording(suite, one, tapes);
      } catch (error) {
        // The results are paid for, so they are still reported.
        const problems = [`Cannot save the recording: ${messageOf(error)}`];
        trials.push({ ...NOT_RUN, status: "error", problems, exitCode: 1 });
      }
    }
    return [one, trials] as const;
  });
  return new Map(await Promise.all(finished));
}
