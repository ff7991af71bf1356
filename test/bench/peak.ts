// A host's peak memory and processor time, from Linux's /proc.
import { readdirSync, readFileSync } from "node:fs";

/** A process or thread may end while it is being read. */
function unlessGone(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return fallback;
    throw error;
  }
}

const read = (path) => unlessGone(() => readFileSync(`/proc/${path}`, "utf8"), "");

/** The sum of the peak resident sizes of a process and its descendants, MCP servers left out, in MB. */
export function peakMegabytes(pid, serverScripts) {
  if (process.platform !== "linux") return Number.NaN;
  if (serverScripts.includes(read(`${pid}/cmdline`).split("\0")[1])) return 0;
  const own = Number(/VmHWM:\s*(\d+)/.exec(read(`${pid}/status`))?.[1] ?? 0) / 1024;
  return unlessGone(() => readdirSync(`/proc/${pid}/task`), [])
    .flatMap((task) => read(`${pid}/task/${task}/children`).match(/\d+/g) ?? [])
    .reduce((sum, child) => sum + peakMegabytes(child, serverScripts), own);
}

/** Of the process alone. NaN once it has gone. */
export function cpuMs(pid) {
  const fields = read(`${pid}/stat`).split(") ")[1]?.split(" ") ?? [];
  return 10 * (Number(fields[11]) + Number(fields[12]));
}
