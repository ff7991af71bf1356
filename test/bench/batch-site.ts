// The job of the batch and Temporal benchmarks: each run is two requests and one call to a shared server.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startApi, use } from "../support/api/index.ts";
import { cpuMs, peakMegabytes } from "./peak.ts";

const BIN = join(import.meta.dirname, "../../dist/bin.cjs");
const SERVER = join(import.meta.dirname, "server.mjs");
/** The Node that is measured may differ from the one that runs this file. */
export const NODE = process.argv[2] ?? process.execPath;

export async function site(
  rows,
  replyMs,
  { env = {}, api: options = {}, outputTokens = 0, tools = [] } = {},
) {
  const dir = mkdtempSync(join(tmpdir(), "toolhelm-bench-"));
  const write = (name, text) => writeFileSync(join(dir, name), text);
  const requests = { now: 0, most: 0 };
  const script = async (_, { turn }) => {
    requests.most = Math.max(requests.most, ++requests.now);
    await sleep(replyMs);
    requests.now--;
    const content = turn === 0 ? use("s__look") : "Done.";
    return { content, usage: outputTokens ? { output_tokens: outputTokens } : {} };
  };
  const api = await startApi(script, { keepRequests: false, ...options });
  const server = { command: NODE, args: [SERVER, "tools.json"], shared: true, alwaysLoad: ["look"] };
  write("tools.json", JSON.stringify([{ name: "look", inputSchema: { type: "object" } }, ...tools]));
  write("agent.config.json", JSON.stringify({ mcpServers: { s: server }, permissions: { allow: ["s.*"] } }));
  write(
    "in.jsonl",
    Array.from({ length: rows }, (_, id) => `{"id":${id},"task":"Look up ${id}."}\n`).join(""),
  );

  /** `done` gives what the command printed, and its peak memory. */
  function start(...args) {
    const child = spawn(NODE, [BIN, ...args, "--json"], { cwd: dir, env: { HOME: dir, ...api.env, ...env } });
    const seen = { stdout: "", stderr: "", megabytes: 0, cpuMs: 0 };
    for (const name of ["stdout", "stderr"]) {
      child[name].on("data", (text) => {
        seen[name] += text;
      });
    }
    const timer = setInterval(() => {
      seen.megabytes = Math.max(seen.megabytes, Math.round(peakMegabytes(child.pid, [SERVER])));
      seen.cpuMs = cpuMs(child.pid) || seen.cpuMs;
    }, 50);
    const done = once(child, "close").then(([code]) => {
      clearInterval(timer);
      if (code !== 0) throw new Error(seen.stderr);
      return { ...JSON.parse(seen.stdout), megabytes: seen.megabytes, cpuMs: seen.cpuMs };
    });
    return { child, seen, done };
  }
  return {
    api,
    requests,
    start,
    batch: (concurrency) =>
      start("batch", "in.jsonl", "--out", "out.jsonl", "--concurrency", `${concurrency}`).done,
    close: () => api.close().then(() => rmSync(dir, { recursive: true })),
  };
}
