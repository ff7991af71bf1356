// Compares an eval's results with saved ones, and tells a change from noise.
import * as z from "zod";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { readText } from "../../platform/files.ts";
import { adjusted, costTest, mean, type Pair, passTest, type Tally } from "./statistics.ts";

export const RESULTS_VERSION = 1;
const ALPHA = 0.05;

const sample = z.object({
  name: z.string(),
  hash: z.string(),
  trials: z.array(z.object({ status: z.enum(["pass", "fail", "error", "skipped"]), costUsd: z.number() })),
});
const results = z.object({ version: z.literal(RESULTS_VERSION), cases: z.array(sample) });

export type Sample = z.output<typeof sample>;

export interface Change extends Pair<Tally> {
  /** "broke": it passed every trial and now fails every one, but they are too few to rule out chance. */
  verdict: "same" | "within noise" | "better" | "worse" | "broke";
  /** One-sided, in the direction of the change. */
  p: number;
}

export interface Comparison {
  /** For each case that has verdicts on both sides. */
  cases: (Change & { name: string; edited: boolean })[];
  overall: Change;
  /** Of one trial of each of those cases. */
  cost: Pair<number> & { p: number; withinNoise: boolean };
  /** Cases of the baseline that did not run now. */
  absent: string[];
}

export const isRegression = ({ verdict }: Change) => verdict === "worse" || verdict === "broke";

const scored = ({ trials }: Sample) => trials.filter(({ status }) => status === "pass" || status === "fail");

export function tallyOf(one: Sample): Tally {
  return { passed: one.trials.filter(({ status }) => status === "pass").length, scored: scored(one).length };
}

export function loadBaseline(path: string, names: string[]): Sample[] {
  const refuse = (problem: string) =>
    new ToolhelmError(
      "usage",
      `The baseline ${path} ${problem}. Make one with \`toolhelm eval SUITE --out FILE\`.`,
    );
  let value: unknown;
  try {
    value = JSON.parse(readText(path));
  } catch (error) {
    throw refuse(`cannot be read (${messageOf(error)})`);
  }
  const { data } = results.safeParse(value);
  if (!data) throw refuse("does not hold an eval's results");
  if (!data.cases.some((one) => names.includes(one.name) && scored(one).length > 0))
    throw refuse("has no verdict on any of these cases");
  return data.cases;
}

/** Undefined if no case has verdicts on both sides. */
export function compare(baseline: Sample[], samples: Sample[]): Comparison | undefined {
  const byName = new Map(baseline.map((one) => [one.name, one]));
  const pairs = samples.flatMap((now) => {
    const before = byName.get(now.name);
    byName.delete(now.name);
    return before && scored(before).length > 0 && scored(now).length > 0 ? { before, now } : [];
  });
  if (pairs.length === 0) return undefined;
  const each = <T>(of: (one: Sample) => T) =>
    pairs.map(({ before, now }) => ({ before: of(before), now: of(now) }));

  const tallies = each(tallyOf);
  const tests = tallies.map((tally) => passTest([tally]));
  const [worse, better] = [
    adjusted(tests.map((test) => test.worse)),
    adjusted(tests.map((test) => test.better)),
  ];
  const cases = pairs.map(({ before, now }, i) => {
    const tally = tallies[i] as Pair<Tally>;
    const change = judge([tally], { worse: worse[i] ?? 1, better: better[i] ?? 1 });
    const broke =
      change.verdict !== "worse" && tally.before.passed === tally.before.scored && tally.now.passed === 0;
    return {
      name: now.name,
      ...change,
      ...(broke && { verdict: "broke" as const }),
      edited: before.hash !== now.hash,
    };
  });

  const costs = each((one) => scored(one).map(({ costUsd }) => costUsd));
  const costOf = (side: "before" | "now") => costs.reduce((sum, pair) => sum + mean(pair[side]), 0);
  const p = costTest(costs);
  return {
    cases,
    overall: judge(tallies, passTest(tallies)),
    cost: { before: costOf("before"), now: costOf("now"), p, withinNoise: p > ALPHA },
    absent: [...byName.keys()],
  };
}

function judge(tallies: Pair<Tally>[], { worse, better }: { worse: number; better: number }): Change {
  const sum = (side: "before" | "now") => ({
    passed: tallies.reduce((count, pair) => count + pair[side].passed, 0),
    scored: tallies.reduce((count, pair) => count + pair[side].scored, 0),
  });
  const same = tallies.every(({ before, now }) => before.passed * now.scored === now.passed * before.scored);
  const p = Math.min(worse, better);
  // 3 of 3 against 0 of 3 is exactly 1 in 20, and rounding must not decide it.
  const real = p <= ALPHA + 1e-9;
  const verdict = same ? "same" : !real ? "within noise" : worse < better ? "worse" : "better";
  return { before: sum("before"), now: sum("now"), verdict, p };
}
