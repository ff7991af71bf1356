// Exact and permutation tests, which stay right for the few trials that an eval can afford.

export interface Tally {
  passed: number;
  scored: number;
}

export interface Pair<T> {
  before: T;
  now: T;
}

const SHUFFLES = 2000;

/** If nothing changed, any of a case's trials could as well be today's: the chance of each count of passes. */
function chances({ before, now }: Pair<Tally>): number[] {
  const [all, passes] = [before.scored + now.scored, before.passed + now.passed];
  const logFactorial = [0];
  for (let n = 1; n <= all; n++) logFactorial.push((logFactorial[n - 1] ?? 0) + Math.log(n));
  const logChoose = (n: number, k: number) =>
    k < 0 || k > n ? -Infinity : (logFactorial[n] ?? 0) - (logFactorial[k] ?? 0) - (logFactorial[n - k] ?? 0);
  return Array.from({ length: now.scored + 1 }, (_, k) =>
    Math.exp(logChoose(passes, k) + logChoose(all - passes, now.scored - k) - logChoose(all, now.scored)),
  );
}

function convolve(a: number[], b: number[]): number[] {
  const sum = new Array<number>(a.length + b.length - 1).fill(0);
  for (const [i, x] of a.entries()) for (const [j, y] of b.entries()) sum[i + j] = (sum[i + j] ?? 0) + x * y;
  return sum;
}

const total = (values: number[]) => values.reduce((sum, value) => sum + value, 0);

/**
 * The chance of so few passes, and of so many, if nothing changed. For one case this is Fisher's exact test.
 * For several, trials are exchanged only within a case, so hard cases are never compared with easy ones.
 */
export function passTest(cases: Pair<Tally>[]): { worse: number; better: number } {
  const spread = cases.map(chances).reduce(convolve, [1]);
  const passed = total(cases.map(({ now }) => now.passed));
  return {
    worse: Math.min(1, total(spread.slice(0, passed + 1))),
    better: Math.min(1, total(spread.slice(passed))),
  };
}

/** Holm's adjustment, so that a suite of many cases raises no more false alarms than one case does. */
export function adjusted(values: number[]): number[] {
  const result = [...values];
  let highest = 0;
  for (const [rank, [index, p]] of [...values.entries()].sort(([, a], [, b]) => a - b).entries()) {
    highest = Math.max(highest, Math.min(1, p * (values.length - rank)));
    result[index] = highest;
  }
  return result;
}

export const mean = (values: number[]) => total(values) / values.length;

/** The chance of so large a change, either way, in the sum of the cases' mean costs, if nothing changed. */
export function costTest(cases: Pair<number[]>[]): number {
  // Seeded, so that the same results always get the same verdict.
  let seed = 1;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  const change = (pairs: Pair<number[]>[]) =>
    Math.abs(total(pairs.map(({ before, now }) => mean(now) - mean(before))));
  const shuffled = ({ before, now }: Pair<number[]>) => {
    const dealt: Pair<number[]> = { before: [], now: [] };
    const all = [...before, ...now];
    for (const [i, cost] of all.entries())
      (random() * (all.length - i) < now.length - dealt.now.length ? dealt.now : dealt.before).push(cost);
    return dealt;
  };
  const seen = change(cases) - 1e-12;
  let asLarge = 1;
  for (let i = 0; i < SHUFFLES; i++) if (change(cases.map(shuffled)) >= seen) asLarge++;
  return asLarge / (SHUFFLES + 1);
}
