// Runs a suite's trials side by side, in a scratch folder that keeps only those worth a look.
import { setMaxListeners } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import type { Rounds, Seat } from "../../rounds/rounds.ts";
import { remainingText } from "../../rounds/words.ts";
import { Host } from "../../runtime/agent.ts";
import { FileStore } from "../../store/file-store.ts";
import { exitCodeOf } from "../../terminal/exit.ts";
import { oneLine, say } from "../../terminal/print.ts";
import { collectRest, prepareRounds } from "../shared/batch-api.ts";
import { catalogOf } from "../shared/host.ts";
import { vetCalls } from "./checks/calls.ts";
import { agentIdentity, trialIdentities } from "./identity.ts";
import { type Exchange, type Recording, saveRecording } from "./recording.ts";
import { othersBeside, SavedEval, savedFolder } from "./saved.ts";
import type { Case } from "./suite.ts";
import { type Conditions, downServers, NOT_RUN, runTrial, type Trial } from "./trial.ts";
import { makeWorkspace, RUN_ID, snapshotOf } from "./workspace.ts";

export interface Plan extends Conditions {
  config: string | undefined;
  /** The pattern that chose the cases. */
  only: string | undefined;
  /** The real paths of its reports. */
  outputs: string[];
  concurrency: number;
  record: boolean;
  batchApi: boolean;
  /** Set to play from recordings. */
  recordings: Map<Case, Recording> | undefined;
  onTrial(one: Case, index: number, trial: Trial): void;
}

/** Server processes that trials may keep up while they wait for a Message Batch. */
const MOST_SERVERS = 64;

export const isScored = ({ status }: Trial) => status === "pass" || status === "fail";

const remove = (path: string) => rmSync(path, { recursive: true, force: true, maxRetries: 3 });

/** `spentUsd` is for a saved eval, and includes trials that were given up. */
export async function runSuite(plan: Plan): Promise<{ ran: Map<Case, Trial[]>; spentUsd?: number }> {
  const newScratch = () => realpathSync(mkdtempSync(join(tmpdir(), "toolhelm-eval-")));
  const folder = savedFolder(plan.suite, plan.config, plan.flags, plan.only);
  // Even without --batch-api, or its replies would be paid for twice.
  const goesOn = !plan.record && !plan.recordings && existsSync(folder);
  if (goesOn) plan.onWarning(`Going on with an eval that was stopped. To start afresh, delete ${folder}.`);
  for (const other of plan.recordings ? [] : othersBeside(folder))
    plan.onWarning(
      `An eval of this suite with another config, model or --case is not over. What it submitted is billed, and is not counted here. Run its command again to collect that, or delete ${other}.`,
    );
  const saved =
    goesOn || plan.batchApi ? await SavedEval.open(folder, plan.budget?.totalUsd, newScratch) : undefined;
  const scratch = saved?.scratch ?? newScratch();
  if (saved?.lostScratch)
    plan.onWarning(
      "Its temporary folder is gone, so trials with no verdict start again. What they cost still counts.",
    );
  let rounds: Rounds | undefined;
  let ran: Map<Case, Trial[]> | undefined;
  try {
    const { startRounds, config, catalog } = await preflight(join(scratch, "preflight"), plan);
    const numberOf =
      saved && (await enrol(saved, plan, await agentIdentity(config, catalog, plan.flags, scratch)));
    rounds = saved && startRounds?.(saved.ledger.submissions, (text) => text && say(oneLine(text), "dim"));
    ran = await runTrials(
      scratch,
      { ...plan, budget: saved?.ledger ?? plan.budget },
      saved,
      rounds,
      numberOf,
    );
    rounds?.stop();
    if (saved) await collectRest(saved.ledger.submissions, config, plan.signal);
    return { ran, spentUsd: saved?.ledger.spending.spentUsd };
  } finally {
    rounds?.stop();
    const remaining = saved && remainingText(saved.ledger.submissions);
    if (saved?.close(!ran || plan.signal.aborted))
      say(remaining ?? "Run the same command again to go on with this eval.", "yellow");
    else if (saved) {
      const kept = new Set([...(ran?.values() ?? [])].flat().map((trial) => trial.kept));
      for (const name of readdirSync(scratch))
        if (!kept.has(join(scratch, name))) remove(join(scratch, name));
    }
    if (readdirSync(scratch).length === 0) remove(scratch);
  }
}

/** Gives each trial's number, which stays the same for as long as all that its verdict depends on does. */
async function enrol(saved: SavedEval, { suite, outputs, onWarning }: Plan, agent: string) {
  const identities = await trialIdentities(suite.cases, agent, outputs);
  const { numbers, outdated } = saved.enrol([...identities.values()].flat());
  if (outdated > 0)
    onWarning(
      `Leaving out ${plural(outdated, "earlier trial")}: the case, the agent or the flags have changed. What was submitted is billed, and counts towards the total.`,
    );
  return (one: Case, index: number) => numbers.get(identities.get(one)?.[index] ?? "");
}

/** Finds what is wrong with the config or the suite before anything is spent. */
async function preflight(root: string, plan: Plan) {
  const { suite, config: path, flags, concurrency, signal, onWarning } = plan;
  let host: Host | undefined;
  try {
    remove(root);
    const { config, warnings } = await makeWorkspace(root, suite, suite.cases[0] as Case, path);
    for (const warning of [...config.warnings, ...warnings]) onWarning(warning);
    const processes = config.servers.filter(({ launch }) => launch.transport === "stdio").length;
    const room = { concurrency, withServers: Math.floor(MOST_SERVERS / processes) };
    const startRounds = plan.batchApi ? await prepareRounds(config, { ...flags, signal }, room) : undefined;
    host = new Host(config, { remember: false });
    const down = await downServers(host, signal);
    if (down)
      throw new ToolhelmError("servers", `${down}\nAn eval needs every server. Mend it, or disable it.`);
    const catalog = await catalogOf(host, signal);
    vetCalls(suite, config, catalog);
    for (const { at, memory } of suite.cases) {
      if (memory && !config.servers.some(({ builtin }) => builtin === "memory"))
        suite.document.report(
          [...at, "memory"],
          'The agent has no { "builtin": "memory" } server to hold them.',
        );
    }
    suite.document.finish();
    return { startRounds, config, catalog };
  } finally {
    await host?.close();
    remove(root);
  }
}

/** A kill can fall between a journal's header and its task. */
async function hasBegun(root: string): Promise<boolean> {
  for await (const fact of new FileStore(root).read(RUN_ID)) if (fact.type === "user") return true;
  return false;
}

async function runTrials(
  scratch: string,
  plan: Plan,
  saved?: SavedEval,
  rounds?: Rounds,
  numberOf?: (one: Case, index: number) => number | undefined,
): Promise<Map<Case, Trial[]>> {
  const { suite, signal } = plan;
  // Every trial in flight listens.
  setMaxListeners(0, signal);
  /** Once set, it is the fate of every trial that has not started. */
  let halt: Trial | undefined;

  const interrupted = (): Trial => ({
    ...NOT_RUN,
    status: "skipped",
    problems: ["Interrupted."],
    exitCode: exitCodeOf("interrupted"),
  });

  const attempt = async (one: Case, index: number, number: number, record?: Exchange[]): Promise<Trial> => {
    // Every path has one length, so that sizes and cuts in results do not vary with the trial.
    const name = `trial-${String(number).padStart(6, "0")}`;
    const root = join(scratch, name);
    const recording = plan.recordings?.get(one);
    const open = async (seat?: Seat) => {
      const begun = saved !== undefined && (await hasBegun(root));
      if (halt && !begun) return halt;
      if (!begun) remove(root);
      mkdirSync(root, { recursive: true, mode: 0o700 });
      const workspace = await makeWorkspace(root, suite, one, plan.config, begun);
      return runTrial(
        one,
        { ...workspace, resumable: saved !== undefined },
        { ...plan, seat },
        { record, play: recording && { recording, trial: index } },
      );
    };
    const earlier = saved?.verdict(name);
    if (earlier || signal.aborted) return earlier ?? interrupted();
    const trial =
      (await (rounds?.carry(open, signal) ?? open()).catch(
        (error): Trial => ({ ...NOT_RUN, status: "error", problems: [messageOf(error)], exitCode: 1 }),
      )) ?? interrupted();
    const { status, outcome, problems, exitCode } = trial;
    if (status === "skipped" || (outcome === "unauthorized" && trial.cause !== "forbidden"))
      halt ??= { ...NOT_RUN, status, problems, exitCode };
    const isKept = status === "fail" || (status === "error" && trial.turns > 0);
    const ended = isKept ? { ...trial, kept: root } : trial;
    if (saved && isScored(trial)) {
      saved.keep(name, ended);
      remove(snapshotOf(root));
    }
    // A saved eval may go on with a trial that has no verdict.
    if (!isKept && (!saved || isScored(trial))) remove(root);
    return ended;
  };

  // Every case gets its first trial before any gets its second, so a budget that runs out cuts them evenly.
  const atOnce = pLimit(rounds ? Infinity : plan.concurrency);
  const started = suite.cases.map((one) => ({
    one,
    trials: [] as Promise<Trial>[],
    tapes: [] as Exchange[][],
  }));
  const most = Math.max(...suite.cases.map(({ trials }) => trials));
  for (let index = 0, count = 0; index < most; index++) {
    for (const { one, trials, tapes } of started.filter((entry) => index < entry.one.trials)) {
      if (plan.record) tapes.push([]);
      const number = numberOf?.(one, index) ?? ++count;
      trials.push(
        atOnce(async () => {
          const trial = await attempt(one, index, number, tapes[index]);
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
