// An eval's results as one value, which the table, the JSON and the JUnit file all show.
import { type Comparison, compare, isRegression, RESULTS_VERSION, type Sample, tallyOf } from "./baseline.ts";
import { isScored } from "./runner.ts";
import type { Case, Suite } from "./suite.ts";
import type { Trial } from "./trial.ts";

export interface CaseResult {
  name: string;
  hash: string;
  passed: number;
  /** Trials that passed or failed. */
  scored: number;
  /** Of the scored trials; null if there are none. */
  passRate: number | null;
  costUsd: number;
  /** It fell short of its minPassRate or, if the baseline has it, got worse. */
  failing: boolean;
  trials: Trial[];
}

export interface Results {
  version: number;
  suite: string;
  outcome: "passed" | "failed" | "regressed" | "incomplete";
  exitCode: number;
  /** The replies came from recordings, so the costs were not spent now. */
  replayed: boolean;
  counts: Record<Trial["status"], number>;
  /** Includes the trials that a stopped eval gave up. */
  costUsd: number;
  cases: CaseResult[];
  baseline?: Comparison;
}

const costOf = (trials: Trial[]) => Number(trials.reduce((sum, { costUsd }) => sum + costUsd, 0).toFixed(8));

export function resultsOf(
  suite: Suite,
  ran: Map<Case, Trial[]>,
  replayed: boolean,
  saved?: Sample[],
  spentUsd = 0,
): Results {
  const samples = [...ran].map(([{ name, hash, minPassRate }, trials]) => ({
    name,
    hash,
    minPassRate,
    trials,
  }));
  const baseline = saved && compare(saved, samples);
  const changes = new Map(baseline?.cases.map((change) => [change.name, change]));
  const cases = samples.map((sample): CaseResult => {
    const { name, hash, minPassRate, trials } = sample;
    const { passed, scored } = tallyOf(sample);
    const passRate = scored > 0 ? passed / scored : null;
    const change = changes.get(name);
    const failing = change ? isRegression(change) : (passRate ?? 1) < minPassRate;
    return { name, hash, passed, scored, passRate, costUsd: costOf(trials), failing, trials };
  });

  const all = cases.flatMap(({ trials }) => trials);
  const counts = { pass: 0, fail: 0, error: 0, skipped: 0 };
  for (const { status } of all) counts[status]++;
  const regressed = baseline !== undefined && [baseline.overall, ...baseline.cases].some(isRegression);
  const failed = regressed || cases.some(({ failing }) => failing);
  const faults = all.filter((trial) => !isScored(trial)).map(({ exitCode }) => exitCode);
  // A signal says most, then a verdict against the agent, then what kept a trial from one.
  const exitCode = faults.find((code) => code > 128) ?? (failed ? 1 : ([...new Set(faults)].sort()[0] ?? 0));
  return {
    version: RESULTS_VERSION,
    suite: suite.name,
    outcome: regressed ? "regressed" : failed ? "failed" : faults.length > 0 ? "incomplete" : "passed",
    exitCode,
    replayed,
    counts,
    costUsd: Math.max(costOf(all), Number(spentUsd.toFixed(8))),
    cases,
    baseline,
  };
}
