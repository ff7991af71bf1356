// Runs a second on Temporal, and where the processor's time goes. Run it with Node 24, after `npm run build`.
import { setTimeout as sleep } from "node:timers/promises";
import { startPostgres, startTemporal } from "../services/servers.ts";
import { site } from "./batch-site.ts";
import { cpuMs } from "./peak.ts";

const ROWS = 500;
const IN_FLIGHT = 64;

const postgres = await startPostgres();
try {
  console.log(
    "| Workers | Runs a second | Worker CPU a run, ms | Temporal CPU a run, ms | Peak worker memory, MB |",
  );
  console.log("|---:|---:|---:|---:|---:|");
  for (const count of [1, 2]) await measure(count);
} finally {
  await postgres.stop();
}

async function measure(count) {
  const temporal = await startTemporal();
  const env = { TOOLHELM_DATABASE_URL: await postgres.database(), TOOLHELM_TEMPORAL: temporal.address };
  const { start, batch, close } = await site(ROWS, 0, { env });
  const workers = [];
  async function hire() {
    const worker = start("worker", "--concurrency", `${IN_FLIGHT / count}`);
    while (!worker.seen.stderr.includes("Taking up to")) await Promise.race([sleep(50), worker.done]);
    return worker;
  }
  const dismiss = (worker) => worker.child.kill() && worker.done;
  try {
    // The first start bundles the workflow, which is no part of the figures.
    await dismiss(await hire());
    while (workers.length < count) workers.push(await hire());
    const cpu = () => [workers.reduce((sum, { child }) => sum + cpuMs(child.pid), 0), cpuMs(temporal.pid)];
    const before = cpu();
    const { seconds } = await batch(IN_FLIGHT);
    const each = cpu().map((ms, i) => Math.round((ms - before[i]) / ROWS));
    console.log(
      `| ${[count, (ROWS / seconds).toFixed(1), ...each, workers[0].seen.megabytes].join(" | ")} |`,
    );
  } finally {
    await Promise.all(workers.map(dismiss));
    await Promise.all([close(), temporal.stop()]);
  }
}
