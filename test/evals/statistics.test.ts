import { expect, test } from "vitest";
import { compare, isRegression } from "../../src/commands/eval/baseline.ts";
import { adjusted, costTest, passTest } from "../../src/commands/eval/statistics.ts";
import { diffOf } from "../../src/runtime/replay/difference.ts";

const pair = (before, now, scored) => ({ before: { passed: before, scored }, now: { passed: now, scored } });
const sample = (name, passed, scored) => ({
  name,
  hash: "",
  trials: Array.from({ length: scored }, (_, i) => ({ status: i < passed ? "pass" : "fail", costUsd: 1 })),
});
const compared = (...cases) =>
  compare(...[0, 1].map((side) => cases.map((counts, i) => sample(`${i}`, counts[side], counts[2]))));

test("agrees with values worked out by counting", () => {
  // Fisher's tea tasting: 17 of the 70 ways to pick four cups get three or more right.
  expect(passTest([pair(3, 1, 4)]).worse).toBeCloseTo(17 / 70, 12);
  // With one trial a case, it is the sign test.
  expect(passTest(Array(6).fill(pair(1, 0, 1))).worse).toBeCloseTo(1 / 64, 12);
  expect(passTest([pair(900, 900, 1000)]).worse).toBeCloseTo(0.53, 2);
  expect(adjusted([0.04, 0.01, 0.03])).toEqual([0.06, 0.03, 0.06]);
  expect(costTest([{ before: [1, 2, 3], now: [4, 5, 6] }])).toBeCloseTo(2 / 20, 1);
  expect(costTest([{ before: [1, 1], now: [1, 1] }])).toBe(1);
});

test.each([0.2, 0.5, 0.9])(
  "calls an unchanged agent with pass rate %d worse at most 5% of the time",
  (rate) => {
    const choose = (n, k) => (k === 0 ? 1 : (choose(n - 1, k - 1) * n) / k);
    const chance = (k) => choose(20, k) * rate ** k * (1 - rate) ** (20 - k);
    let alarms = 0;
    for (let before = 0; before <= 20; before++)
      for (let now = 0; now <= 20; now++)
        if (passTest([pair(before, now, 20)]).worse <= 0.05) alarms += chance(before) * chance(now);
    expect(alarms).toBeGreaterThan(0);
    expect(alarms).toBeLessThanOrEqual(0.05);
  },
);

test("gives each change its verdict", () => {
  const { cases } = compared([10, 10, 10], [10, 8, 10], [10, 3, 10], [2, 10, 10], [1, 0, 1]);
  expect(cases.map(({ verdict }) => verdict)).toEqual(["same", "within noise", "worse", "better", "broke"]);
});

test("sees a small drop in many cases that no one case shows", () => {
  const { cases, overall } = compared(...Array(8).fill([5, 4, 5]));
  expect([cases.some(isRegression), overall.verdict]).toEqual([false, "worse"]);
});

test("only a date that meant the present on both occasions may differ from a recording", () => {
  const [then, now] = [Date.parse("2026-03-04T10:00Z"), new Date().toISOString()];
  expect(
    diffOf("due 2020-01-01, saved 2026-03-04T10:00Z", `due 2020-01-01, saved ${now}`, then),
  ).toBeUndefined();
  expect(diffOf("due 2020-01-01", `due ${now}`, then)).toContain("-due 2020-01-01");
  expect(diffOf("saved 2026-03-04", "saved 2020-01-01", then)).toContain("+saved 2020-01-01");
  expect(diffOf(`${"x".repeat(900)}old`, `${"x".repeat(900)}new`, then)).toMatch(/-…x+old\n\+…x+new/);
});
