// Every command at the usual size and at ten times that. Growth above 10× is faster than the job's.
import { rmSync } from "node:fs";
import { CASES } from "./scale/cases.ts";
import { Site } from "./scale/site.ts";

const whole = (value) => Math.round(value).toLocaleString("en-US");
const print = (...cells) => console.log(`| ${cells.join(" | ")} |`);

async function figuresAt(bench, measure, size) {
  const site = new Site(bench);
  await measure(site, size);
  rmSync(site.dir, { recursive: true });
  return site.figures;
}

export async function scale(bench) {
  console.log();
  print("Size", "Command", "Time, ms", "Growth", "CPU, ms", "Peak memory, MB");
  print("---", "---", "---:", "---:", "---:", "---:");
  for (const { usual, unit, measure } of bench.cases.map((name) => CASES[name])) {
    const sizes = usual ? [usual, usual * 10] : [undefined];
    const results = [];
    try {
      for (const size of sizes) results.push(await figuresAt(bench, measure, size));
    } catch (error) {
      console.error(error.message);
      process.exitCode = 1;
      continue;
    }
    for (const [i, label] of [...results[0].keys()].entries()) {
      const [small, large] = results.map((figures) => figures.get(label));
      const both = (key) => results.map((figures) => whole(figures.get(label)[key])).join(" → ");
      const size = usual && i === 0 ? `${sizes.map(whole).join(" → ")} ${unit}` : "";
      const growth = large ? `${(large.ms / small.ms).toFixed(1)}×` : "";
      print(size, label, both("ms"), growth, both("cpuMs"), both("megabytes"));
    }
  }
}
