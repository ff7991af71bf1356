// The results as a person reads them.
import { join } from "node:path";
import { plural } from "../../core/text.ts";
import { dollars, indent, oneLine, shellWord, table } from "../../terminal/print.ts";
import type { Change, Comparison } from "./baseline.ts";
import type { CaseResult, Results } from "./results.ts";
import { isScored } from "./runner.ts";
import { mean, type Tally } from "./statistics.ts";
import type { Trial } from "./trial.ts";
import { RUN_ID } from "./workspace.ts";

const OUTCOMES = {
  passed: "Passed",
  failed: "Failed",
  regressed: "Failed with a regression",
  incomplete: "Incomplete",
};

const share = ({ passed, scored }: Tally) => `${passed}/${scored}`;
const chance = (p: number) => (p < 0.001 ? "p<0.001" : `p=${p.toFixed(p < 0.1 ? 3 : 2)}`);

export function changeText({ before, verdict, p }: Change): string {
  const was = `was ${share(before)}: ${verdict}`;
  if (verdict === "broke") return `${was}, on too few trials to rule out noise`;
  return verdict === "same" ? was : `${was} (${chance(p)})`;
}

function unscored(trials: Trial[]): string[] {
  const count = (status: string) => trials.filter((trial) => trial.status === status).length;
  return [
    count("error") && plural(count("error"), "error"),
    count("skipped") && `${count("skipped")} skipped`,
  ].filter((words) => words !== 0);
}

/** What went wrong in a case. Trials that went wrong alike are told once. */
export function problemsOf({ trials }: CaseResult): string[] {
  const groups = new Map<string, { numbers: number[]; trial: Trial }>();
  for (const [index, trial] of trials.entries()) {
    if (trial.status === "pass") continue;
    const key = JSON.stringify([trial.status, trial.problems]);
    if (!groups.get(key)?.numbers.push(index + 1)) groups.set(key, { numbers: [index + 1], trial });
  }
  return [...groups.values()].map(({ numbers, trial: { status, problems, kept } }) => {
    const look = kept && [
      `Its files: ${join(kept, "project")}`,
      `Its run: toolhelm replay ${shellWord(join(kept, `${RUN_ID}.jsonl`))}`,
    ];
    const lines = [...problems, ...(look || [])].map((line) => indent(line));
    return [`trial${numbers.length > 1 ? "s" : ""} ${numbers.join(", ")}: ${status}`, ...lines].join("\n");
  });
}

export function problemsText({ cases }: Results): string {
  return cases.flatMap((one) => problemsOf(one).map((text) => `${oneLine(one.name)}, ${text}\n`)).join("\n");
}

export function tableText({ cases, baseline, counts, costUsd, outcome, replayed }: Results): string {
  const rows = cases.map((one) => {
    const scored = one.trials.filter(isScored);
    const change = baseline?.cases.find(({ name }) => name === one.name);
    const figures = [
      `${Math.floor(100 * (one.passRate ?? 0) + 1e-9)}%`,
      mean(scored.map(({ turns }) => turns)).toFixed(1),
      dollars(mean(scored.map((trial) => trial.costUsd))),
    ];
    const notes = [
      ...unscored(one.trials),
      ...(change ? [changeText(change)] : baseline && one.scored > 0 ? ["not in the baseline"] : []),
      ...(change?.edited ? ["the case was edited"] : []),
    ];
    const mark = one.failing
      ? "✗"
      : scored.length < one.trials.length
        ? "?"
        : one.passed < one.scored
          ? "~"
          : "✓";
    return [
      `${mark} ${one.name}`,
      share(one),
      ...figures.map((text) => (one.scored > 0 ? text : "-")),
      notes.join("; "),
    ];
  });
  const all = cases.flatMap(({ trials }) => trials);
  const totals = [`${counts.pass} of ${plural(all.length, "trial")} passed`, ...unscored(all)].join(", ");
  const cost = replayed ? `${dollars(costUsd)} as recorded, nothing spent` : dollars(costUsd);
  return [
    table([["  case", "passed", "rate", "turns", "cost/trial", ""], ...rows]),
    "",
    ...(baseline ? comparisonLines(baseline) : []),
    `${OUTCOMES[outcome]}: ${totals} · ${cost}`,
  ].join("\n");
}

function comparisonLines({ overall, cost, absent }: Comparison): string[] {
  const noise = cost.withinNoise ? "within noise" : cost.now > cost.before ? "dearer" : "cheaper";
  const costs = dollars(cost.now) === dollars(cost.before) ? "same" : `${noise} (${chance(cost.p)})`;
  return [
    `Against the baseline: passed ${share(overall.now)}, ${changeText(overall)}`,
    `One trial of each case costs ${dollars(cost.now)}, was ${dollars(cost.before)}: ${costs}`,
    ...(absent.length > 0 ? [`In the baseline, and not run: ${oneLine(absent.join(", "))}`] : []),
  ];
}
