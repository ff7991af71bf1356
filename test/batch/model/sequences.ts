// Draws what may happen to a batch between its first run and its last.
import fc from "fast-check";

export const ROWS = 3;
const weighted = (weights) =>
  fc.constantFrom(...Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name)));
const oneIn = (n) => fc.constantFrom(true, ...Array(n - 1).fill(false));

const HERE = { none: 3, kill: 6, interrupt: 1, "API error": 1, prune: 1 };
const ON_WORKERS = {
  ...HERE,
  none: 1,
  "hang up": 1,
  "kill worker": 2,
  "kill both": 2,
  restart: 2,
  "read-only": 2,
};

/** Each step is a change, if any, and then a run with flags of its own, which may meet a mishap. */
export function sequenceOf(seed, onWorkers) {
  const step = fc.record(
    {
      change: weighted({
        none: 14,
        edit: 12,
        "visit another home": 1,
        "lose home": 1,
        prune: 1,
        "prune by name": 1,
      }),
      // A row has two tasks, so a second edit reverts the first.
      row: fc.constantFrom(0, 0, 0, 0, 1, 2),
      retry: oneIn(4),
      redo: fc.constantFrom(true, true, true, false),
      rule: weighted({ allow: 5, none: 2, deny: 1 }),
      turns: fc.constantFrom(1, 2, 3, 3, 4, 7),
      /** Dollars over what is spent by then. With none, the last limit stands. */
      room: fc.constantFrom(undefined, undefined, -1, 2, 3, 5, 8, 20),
      concurrency: fc.constantFrom(1, 2, 3),
      mishap: weighted(onWorkers ? ON_WORKERS : HERE),
      /** It strikes at this request or call, or with 0 as the run begins. */
      at: fc.constantFrom(0, 1, 1, 2, 2, 3, 4, 6, 9),
      /** With 0 it strikes before the answer, and otherwise this long after. */
      ms: fc.constantFrom(0, 0, 0, 1, 3, 8, 20, 40),
    },
    { noNullPrototype: true },
  );
  const sequence = fc.array(step, { minLength: 3, maxLength: 5 });
  return fc.sample(sequence, { seed, numRuns: 1, unbiased: true })[0];
}
