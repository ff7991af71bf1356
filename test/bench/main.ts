// The benchmark's command line.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { CONTESTANTS } from "./contestants.ts";
import { CASES } from "./scale/cases.ts";
import { scale } from "./scale.ts";
import { speed } from "./speed.ts";
import { tokens } from "./tokens.ts";

const PARTS = { speed, tokens, scale };

function count(value) {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(value);
}

const someOf = (flags, description, all) => new Option(flags, description).choices(all).default(all, "all");

const { parts, hosts, runs, catalogs, cases } = new Command("npm run bench --")
  .description("Measures toolhelm and its peers against a scripted model on loopback. Needs no key.")
  .addOption(someOf("--parts <names...>", "what to measure", Object.keys(PARTS)))
  .addOption(
    someOf(
      "--hosts <names...>",
      "who takes part",
      CONTESTANTS.map(({ name }) => name),
    ),
  )
  .addOption(someOf("--cases <names...>", "what grows, for the scale figures", Object.keys(CASES)))
  .option("--runs <count>", "timed runs for each speed figure", count, 5)
  .option(
    "--catalogs <folder>",
    "real tool lists for the token figures: a { tools } JSON file for each server",
    (folder) => resolve(process.env.INIT_CWD ?? ".", folder),
  )
  .parse()
  .opts();

const contestants = CONTESTANTS.filter(({ name }) => hosts.includes(name));
const scratch = mkdtempSync(join(tmpdir(), "toolhelm-bench-"));
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
try {
  for (const part of parts) await PARTS[part]({ scratch, contestants, runs, catalogs, cases });
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
