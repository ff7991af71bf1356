// The `eval` command.
import { accessSync, constants, existsSync, mkdirSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { DEFAULT_CONFIG } from "../../config/dialects/hosts.ts";
import { Budget } from "../../core/budget.ts";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { Throttle } from "../../model/throttle.ts";
import { createRules } from "../../policy/rules.ts";
import { dollars, duration, oneLine, print, printJson, say } from "../../terminal/print.ts";
import { showEvents } from "../../terminal/report.ts";
import { type AgentFlagOptions, flagsOf } from "../shared/options.ts";
import { checkReplaceable, isStream, type Output, targetOf, writeOutput } from "../shared/output-file.ts";
import { loadBaseline } from "./baseline.ts";
import { junit } from "./junit.ts";
import { loadRecording } from "./recording.ts";
import { resultsOf } from "./results.ts";
import { runSuite } from "./runner.ts";
import { MOST_TRIALS } from "./schema.ts";
import { type Case, loadSuite } from "./suite.ts";
import { problemsText, tableText } from "./table.ts";
import type { Trial } from "./trial.ts";

interface EvalOptions extends AgentFlagOptions {
  case?: string;
  trials?: number;
  concurrency?: number;
  maxTotalCost?: number;
  out?: string;
  junit?: string;
  baseline?: string;
  record?: boolean;
  replay?: boolean;
  batchApi?: boolean;
}

const PRIVATE = 0o600;
const STYLES = { pass: "green", fail: "red", error: "red", skipped: "yellow" } as const;

export async function evaluate(path: string, options: EvalOptions): Promise<number> {
  // All that can be wrong with the request is found before anything is spent.
  if ((options.trials ?? 0) > MOST_TRIALS)
    throw new ToolhelmError("usage", `--trials is at most ${MOST_TRIALS}.`);
  createRules({ allow: options.allow, deny: options.deny });
  const suite = loadSuite(path, options);
  const names = suite.cases.map(({ name }) => name);
  const baseline = options.baseline === undefined ? undefined : loadBaseline(options.baseline, names);
  const recordings = options.replay
    ? new Map(suite.cases.map((one) => [one, loadRecording(suite, one)]))
    : undefined;
  const inputs = [suite.path, options.config ?? suite.config ?? DEFAULT_CONFIG];
  if (options.out) checkOutput(options.out, "an eval's results", inputs);
  if (options.junit) checkOutput(options.junit, "a JUnit report", [...inputs, options.out, options.baseline]);

  // Every trial would give the same warnings.
  const warned = new Set<string>();
  const onWarning = (text: string) => {
    if (!warned.has(text)) showEvents({})({ type: "notice", text });
    warned.add(text);
  };
  for (const { note } of recordings?.values() ?? []) if (note) onWarning(note);
  const totalUsd = options.maxTotalCost ?? suite.maxTotalCostUsd;
  const { ran, spentUsd } = await runSuite({
    suite,
    config: options.config ?? suite.config,
    only: options.case,
    outputs: [options.out, options.junit].flatMap((name) => (name ? realOf(name) : [])),
    flags: flagsOf(options),
    signal: options.signal,
    budget: totalUsd === undefined || recordings ? undefined : new Budget(totalUsd),
    throttle: new Throttle(),
    concurrency: options.concurrency ?? 4,
    record: options.record === true,
    batchApi: options.batchApi === true,
    recordings,
    onWarning,
    onTrial: showTrial,
  });

  const results = resultsOf(suite, ran, recordings !== undefined, baseline, spentUsd);
  const problems = problemsText(results);
  if (problems) say(`\n${problems}`);
  if (options.json) printJson(results);
  else print(tableText(results));
  // A bad run must not become the standard that later ones are held to.
  if (options.out && results.exitCode !== 0 && isSame(options.out, options.baseline))
    onWarning(`${options.out} is the baseline, and is left as it was.`);
  else if (options.out) writeOutput(options.out, `${JSON.stringify(results, null, 2)}\n`, PRIVATE);
  // A CI system may read the report as another user, so one that is there keeps its mode.
  if (options.junit)
    writeOutput(options.junit, junit(results), existsSync(options.junit) ? undefined : PRIVATE);
  return results.exitCode;
}

function showTrial(
  { name, trials }: Case,
  index: number,
  { status, outcome, costUsd, seconds }: Trial,
): void {
  // Trials that never started are told together at the end.
  if (!outcome) return;
  const which = trials > 1 ? ` ${index + 1}/${trials}` : "";
  say(
    `${status.padEnd(7)} ${oneLine(name)}${which} (${dollars(costUsd)}, ${duration(seconds * 1000)})`,
    STYLES[status],
  );
}

const realOf = (name: string) => (existsSync(name) && !isStream(name) ? realpathSync(name) : resolve(name));

function isSame(path: string, other: string | undefined): boolean {
  return other !== undefined && realOf(path) === realOf(other);
}

function checkOutput(path: string, kind: Output, inUse: (string | undefined)[]): void {
  try {
    if (inUse.some((other) => isSame(path, other))) throw new Error("this eval uses that file");
    checkReplaceable(path, kind);
    mkdirSync(dirname(path), { recursive: true });
    if (existsSync(path) && statSync(path).isDirectory()) throw new Error("it is a folder");
    if (existsSync(path)) accessSync(path, constants.W_OK);
    // Its new text is drafted beside it.
    if (!isStream(path)) accessSync(dirname(targetOf(path)), constants.W_OK);
  } catch (error) {
    throw new ToolhelmError("usage", `Cannot write ${path}: ${messageOf(error)}. Name another file.`);
  }
}
