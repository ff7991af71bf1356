// Times the memory server at 10,000 notes, and the start of each kind of server. Run `npm run build` first.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { prose } from "./data.mjs";

const NOTES = 10_000;
const STARTS = 15;
const dir = mkdtempSync(join(tmpdir(), "bench-"));

const words = prose(1);
const notes = Array.from({ length: NOTES }, () => `- ${words(18)} café <!-- saved 2027-01-02 -->\n`).join("");
writeFileSync(
  join(dir, "tools.ts"),
  'import { defineTool } from "toolhelm/server"; export const one = defineTool({ run: () => 1 });',
);

// As the host sends it, so that changes are kept for undo.
const _meta = { "toolhelm/call": { id: "bench", log: "runs/bench", author: { id: "bench", dir } } };
const times = {};
async function timed(label, work) {
  const began = performance.now();
  const result = await work();
  times[label] = [...(times[label] ?? []), performance.now() - began];
  return result;
}

async function start(entry, ...args) {
  const child = spawn(process.execPath, [resolve("dist", `${entry}.js`), ...args], {
    env: { HOME: dir },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const request = async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    const { value } = await lines.next();
    const { result } = JSON.parse(value);
    if (!result || result.isError) throw new Error(value);
  };
  await request("initialize", {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  });
  await request("tools/list");
  return {
    call: (name, args) => request("tools/call", { name, arguments: args, _meta }),
    stop: () => once(child.stdin.end() && child, "exit"),
  };
}

try {
  for (let round = 0; round < STARTS; round++) {
    writeFileSync(join(dir, "notes.md"), notes);
    await timed("node alone", () => once(spawn(process.execPath, ["-e", ""], { env: {} }), "exit"));
    await (await timed("start files", () => start("builtin-files", dir))).stop();
    await (await timed("start a module", () => start("module-host", join(dir, "tools.ts")))).stop();
    const { call, stop } = await timed("start memory", () => start("builtin-memory", dir));
    await timed("first recall", () => call("recall", { query: words(5) }));
    for (let i = 0; i < 10; i++) await timed("later recall", () => call("recall", { query: words(5) }));
    await timed("remember", () => call("remember", { text: words(18) }));
    await timed("recall after a change", () => call("recall", { query: words(5) }));
    await timed("stop", stop);
  }
} finally {
  rmSync(dir, { recursive: true });
}

console.log(`${NOTES} notes, ${(notes.length / 1e6).toFixed(1)} MB, Node ${process.version}; times in ms`);
const summary = (all) => ({ median: +all[all.length >> 1].toFixed(1), slowest: +all.at(-1).toFixed(1) });
console.table(
  Object.fromEntries(
    Object.entries(times).map(([label, all]) => [label, summary(all.sort((a, b) => a - b))]),
  ),
);
