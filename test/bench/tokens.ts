// What each host is billed for the same jobs. The model is scripted, so this is the host's share alone.
import { generateCatalog, readCatalog } from "./catalogs.ts";
import { directJob, joinJob } from "./jobs.ts";
import { measure, startTable, sum } from "./measure.ts";

const weigh = ({ usage }, plain, write, read) =>
  sum(
    usage.map(
      (u) =>
        plain * u.input_tokens + write * u.cache_creation_input_tokens + read * u.cache_read_input_tokens,
    ),
  );

const units = (trial) => weigh(trial, 1, 1.25, 0.1);
const readShare = (trial) => (100 * weigh(trial, 0, 0, 1)) / weigh(trial, 1, 1, 1);

export async function tokens(bench) {
  const row = startTable("Input units (plain + 1.25 writes + 0.1 reads)", bench.contestants);
  const catalogs = bench.catalogs
    ? [readCatalog(bench.catalogs)]
    : [generateCatalog(12, 1), generateCatalog(60, 4), generateCatalog(250, 12), generateCatalog(1000, 20)];
  const size = (catalog) => `${Object.values(catalog).flat().length} tools`;

  for (const catalog of catalogs) {
    for (const [calls, distinct] of [
      [5, 3],
      [25, 8],
    ]) {
      const trials = await measure(bench, directJob(catalog, calls, distinct), 1);
      row(`${calls} calls to ${distinct} of ${size(catalog)}`, trials, units);
    }
  }
  const usual = catalogs.at(-2) ?? catalogs[0];
  row(`Join 2.3 MB from 40 calls, beside ${size(usual)}`, await measure(bench, joinJob(usual), 1), units);
  const long = await measure(bench, directJob(usual, 50, 8), 1);
  row(`50 calls to 8 of ${size(usual)}`, long, units);
  row("Cache reads in that run, % of prompt tokens", long, readShare, { digits: 1, ratio: false });
}
