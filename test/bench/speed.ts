// Time and memory: medians of whole processes, with the stand-in's own time left out.
import { generateCatalog } from "./catalogs.ts";
import { directJob, referenceJob } from "./jobs.ts";
import { measure, startTable, sum } from "./measure.ts";

const standInMs = (timings) => sum(timings.map(({ received, answered }) => answered - received));

const wholeRunMs = ({ wallMs, timings }) => wallMs - standInMs(timings);

/** From one answer to the next request, so start-up and exit are not in it. */
const turnMs = ({ timings }) =>
  (timings.at(-1).answered - timings[0].received - standInMs(timings)) / (timings.length - 1);

export async function speed(bench) {
  const row = startTable(`Speed, medians of ${bench.runs}`, bench.contestants);
  // One more round warms every cache, and is dropped.
  const warm = async (job) => (await measure(bench, job, bench.runs + 1)).map((trials) => trials?.slice(1));
  const catalog = generateCatalog(1, 1);

  row("A whole run of one call, ms", await warm(directJob(catalog, 1, 1)), wholeRunMs);
  const launches = await warm(referenceJob());
  row("Launch to first request, three reference servers, ms", launches, ({ timings }) => timings[0].received);
  const long = await warm(directJob(catalog, 200, 1));
  row("Host time per turn over 200 turns of 2 KB, ms", long, turnMs, { digits: 2 });
  row("Peak host memory in that run, MB", long, ({ megabytes }) => megabytes);
}
