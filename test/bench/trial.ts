// Runs one host on one job, as a whole process against a stand-in of its own, and checks the answer.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { startApi } from "../support/api/index.ts";
import { peakMegabytes } from "./peak.ts";
import { play } from "./policy.ts";

const MAX_TURNS = "250";
const TIMEOUT_MS = 300_000;

/** Writes a job's files into a new folder. Trials there share a home, so only the first is a first launch. */
export function prepare(scratch, contestant, job) {
  const folder = mkdtempSync(join(scratch, "job-"));
  const [home, work] = [join(folder, "home"), join(folder, "work")];
  for (const path of [home, work]) mkdirSync(path);
  const mcpServers = { ...job.servers };
  for (const [name, tools] of Object.entries(job.catalog ?? {})) {
    const file = join(folder, `${name}.json`);
    writeFileSync(file, JSON.stringify(tools));
    mcpServers[name] = { command: process.execPath, args: [join(import.meta.dirname, "server.mjs"), file] };
  }
  const config = join(work, "agent.config.json");
  const system = "You do the user's task with the tools that you have.";
  writeFileSync(
    config,
    JSON.stringify({ model: "claude-sonnet-5-6", system, mcpServers, permissions: { allow: ["*"] } }),
  );
  const serverScripts = Object.values(mcpServers).map(({ args }) => args[0]);
  return { contestant, job, home, work, config, serverScripts };
}

/** `timings` holds, in ms since the launch, when each request had arrived and when it had been answered. */
export async function trial({ contestant, job, home, work, config, serverScripts }) {
  const timings = [];
  let megabytes = Number.NaN;
  const next = play(job.plan);
  const script = (body) => {
    const reply = next(body);
    if (typeof reply === "string") megabytes = peakMegabytes(child.pid, serverScripts);
    return reply;
  };
  const api = await startApi(script, {
    keepRequests: false,
    anyKeyword: !contestant.ours,
    onTiming: (received, answered, bytes) =>
      timings.push({ received: received - launch, answered: answered - launch, bytes }),
  });
  // Nothing of the caller's environment gets through: no credential, proxy or Node option.
  const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, TMPDIR: home, ...api.env };
  const launch = performance.now();
  const child = spawn(process.execPath, contestant.args(job.task, config, MAX_TURNS), {
    cwd: work,
    env,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: TIMEOUT_MS,
  });
  const output = Promise.all([text(child.stdout), text(child.stderr)]);
  const [status, signal] = await once(child, "exit");
  const wallMs = performance.now() - launch;
  const [stdout, stderr] = await output;
  await api.close();

  const problem =
    [...api.refused, ...api.tooLong][0] ??
    (status !== 0 ? `it ended with ${signal ?? status}: ${stderr.slice(-1000)}` : undefined) ??
    (stdout.trim() !== job.answer ? `it answered "${stdout.trim()}", not "${job.answer}"` : undefined);
  if (problem) throw new Error(problem);
  return { wallMs, timings, megabytes, usage: api.usage };
}
