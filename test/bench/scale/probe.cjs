// Loaded first in a measured process: at exit it notes its processor time and peak memory.
const { appendFileSync, existsSync, readFileSync } = require("node:fs");

process.on("exit", () => {
  if (!require("node:worker_threads").isMainThread) return;
  const { user, system } = process.cpuUsage();
  // Linux's maxRSS starts from the parent's size, so it is not used there.
  const kilobytes = existsSync("/proc/self/status")
    ? /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]
    : process.resourceUsage().maxRSS;
  appendFileSync(process.env.BENCH_USAGE, `[${(user + system) / 1000}, ${kilobytes / 1024}]\n`);
});
