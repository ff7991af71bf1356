import fc from "fast-check";
import { expect, test } from "vitest";
import { Budget } from "../../src/core/budget.ts";

test("requests side by side all get an answer, and together never pass the total", async () => {
  const requests = fc.array(
    fc.record({ want: fc.integer({ min: 1, max: 30 }), share: fc.integer({ min: 0, max: 4 }) }),
    { maxLength: 30 },
  );
  const property = fc.asyncProperty(fc.scheduler(), requests, async (scheduler, list) => {
    const budget = new Budget(100);
    const all = list.map(async ({ want, share }) => {
      const held = await budget.hold(want);
      // Less than was wanted is given only when that is all there is.
      expect(held === want || held === 100 - budget.spentUsd).toBe(true);
      await scheduler.schedule(Promise.resolve());
      budget.settle(held, (held * share) / 4);
    });
    await scheduler.waitFor(Promise.all(all));
    expect(budget.spentUsd).toBeLessThanOrEqual(100);
  });
  await fc.assert(property, { seed: 3 });
});
