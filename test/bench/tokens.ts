// What each host is billed for the same jobs. The model is scripted, so this is the host's share alone.
import { generateCatalog, readCatalog } from "./catalogs.ts";
import { directJob, joinJob, readJob } from "./jobs.ts";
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
  const catalogs = bench.catalogs
    ? [readCatalog(bench.catalogs)]
    : [generateCatalog(12, 1), generateCatalog(60, 4), generateCatalog(250, 12), generateCatalog(1000, 20)];
  const usual = catalogs.at(-2) ?? catalogs[0];
  const size = (catalog) => `${Object.values(catalog).flat().length} tools`;
  const rows = [];
  /** A next run has the first one's home, and a cold cache, as a nightly job does. */
  const add = async (label, job, runs = 1) => {
    const trials = await measure(bench, job, runs);
    for (const [run, suffix] of ["", ", next run"].slice(0, runs).entries())
      rows.push([label + suffix, trials.map((list) => list?.slice(run, run + 1))]);
  };

  for (const catalog of catalogs) {
    await add(`5 calls to 3 of ${size(catalog)}`, directJob(catalog, 5, 3));
    await add(`25 calls to 8 of ${size(catalog)}`, directJob(catalog, 25, 8), 2);
  }
  await add(`Read a 50 KB result, beside ${size(usual)}`, readJob(usual, 1));
  await add(`Read three of them, beside ${size(usual)}`, readJob(usual, 3));
  await add(`Join 2.3 MB from 40 calls, beside ${size(usual)}`, joinJob(usual));
  await add(`50 calls to 8 of ${size(usual)}`, directJob(usual, 50, 8));

  for (const [title, figure, format] of [
    ["Input units (plain + 1.25 writes + 0.1 reads)", units],
    ["Turns", ({ usage }) => usage.length],
    ["Uploaded, KB", ({ timings }) => sum(timings.map(({ bytes }) => bytes)) / 1000],
    ["Cache reads, % of prompt tokens", readShare, { digits: 1, ratio: false }],
  ]) {
    const row = startTable(title, bench.contestants);
    for (const [label, trials] of rows) row(label, trials, figure, format);
  }
}
