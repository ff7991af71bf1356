// Times what keeping old bytes adds to a change, beside a copy of the same file. Run `npm run build` first.
// With a folder on another disk as argument, the state is kept there, so that no hard link can stand in for a copy.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const ROUNDS = 5;
const MB = 128;
const dir = fs.mkdtempSync(join(tmpdir(), "bench-"));
const state = fs.mkdtempSync(join(process.argv[2] ?? tmpdir(), "bench-state-"));
const client = new Client({ name: "bench", version: "1" });
const args = [resolve("dist/builtin-files.js"), dir];
await client.connect(
  new StdioClientTransport({ command: process.execPath, args, env: { TOOLHELM_HOME: state } }),
);

const bytes = randomBytes(MB * 2 ** 20);
const sync = (path) => fs.writeFileSync(path, "", { flag: "a", flush: true });
const kept = { "toolhelm/call": { id: "bench", log: "runs/bench", author: { id: "bench", dir } } };
async function call(name, input, _meta) {
  const { isError, content } = await client.callTool({ name, arguments: input, _meta });
  if (isError) throw new Error(content[0].text);
}
const copy = (path) => fs.copyFileSync(join(dir, path), join(state, "copy"));
const changes = {
  write: (path) => ({ path, content: "new" }),
  delete: (path) => ({ path }),
  move: (from) => ({ from, to: "moved" }),
};
const cases = [
  ["copy", copy],
  ["copy and sync", (path) => copy(path) ?? sync(join(state, "copy"))],
  ...Object.entries(changes).flatMap(([tool, input]) => [
    [`${tool}, keeping nothing`, (path) => call(tool, input(path))],
    [`${tool}, kept for undo`, (path) => call(tool, input(path), kept)],
  ]),
];

function storedBytes() {
  const all = fs.readdirSync(state, { recursive: true }).map((name) => fs.statSync(join(state, name)));
  const sizes = new Map(all.filter((stats) => stats.isFile()).map(({ ino, size }) => [ino, size]));
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}

const [times, table] = [{}, {}];
try {
  // The cases take turns, so that a busy moment costs each the same.
  for (let round = 0; round < ROUNDS; round++) {
    for (const [n, [label, work]] of cases.entries()) {
      for (const folder of [dir, state])
        for (const name of fs.readdirSync(folder)) fs.rmSync(join(folder, name), { recursive: true });
      const path = `big-${round}-${n}`;
      fs.writeFileSync(join(dir, path), bytes, { flush: true });
      const began = performance.now();
      await work(path);
      times[label] = [...(times[label] ?? []), Math.round(performance.now() - began)].sort((a, b) => a - b);
      table[label] = {
        bestMs: times[label][0],
        medianMs: times[label][round >> 1],
        storedBytes: storedBytes(),
      };
    }
  }
} finally {
  await client.close();
  for (const path of [dir, state]) fs.rmSync(path, { recursive: true });
}
console.log(`A file of ${MB} MB, Node ${process.version}`);
console.table(table);
