// Runs a job for every contestant, and prints rows of figures with each of ours against the best peer.
import { prepare, trial } from "./trial.ts";

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Returns each contestant's trials, or undefined for one that failed. Rounds are interleaved and each starts
 * with another contestant, so that a busy spell on the machine falls on all alike.
 */
export async function measure({ scratch, contestants }, job, rounds) {
  const setups = contestants.map((contestant) => prepare(scratch, contestant, job));
  const trials = contestants.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const turn of setups.keys()) {
      const i = (turn + round) % setups.length;
      try {
        trials[i]?.push(await trial(setups[i]));
      } catch (error) {
        console.error(`${contestants[i].name} failed: ${error.message}`);
        trials[i] = undefined;
        process.exitCode = 1;
      }
    }
  }
  return trials;
}

/** Prints a Markdown table's head, and returns a function that prints one row. A lower figure is better. */
export function startTable(title, contestants) {
  const ours = contestants.filter((contestant) => contestant.ours);
  const head = [
    title,
    ...contestants.map(({ name }) => name),
    ...ours.map(({ name }) => `best peer / ${name}`),
  ];
  const print = (cells) =>
    console.log(
      `| ${head.map((name, i) => (i ? (cells[i] ?? "").padStart(name.length + 3) : cells[i].padEnd(56))).join(" | ")} |`,
    );
  console.log();
  print(head);
  print(head.map((_, i) => (i ? "---:" : "---")));

  return (label, trials, figure, { digits = 0, ratio = true } = {}) => {
    const values = trials.map((list) => list && median(list.map(figure)));
    const best = Math.min(...values.filter((value, i) => value !== undefined && !contestants[i].ours));
    const format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    const ratios = values.filter((_, i) => contestants[i].ours).map((value) => best / value);
    print([
      label,
      ...values.map((value) => value?.toLocaleString("en-US", format) ?? "failed"),
      ...ratios.map((value) => (ratio && Number.isFinite(value) ? `${value.toFixed(2)}×` : "")),
    ]);
  };
}
