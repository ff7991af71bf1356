// Times what keeping old bytes adds to a change, beside a copy of the same file. Run `npm run build` first.
// With a folder on another disk as argument, the state is kept there, so that no hard link can stand in for a copy.
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const ROUNDS = 5;
const MB = 256;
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
const copy = () => fs.copyFileSync(join(dir, "big"), join(state, "copy"));
const changes = {
  write: { path: "big", content: "new" },
  delete: { path: "big" },
  move: { from: "big", to: "moved" },
};
const cases = [
  ["copy", copy],
  ["copy and sync", () => copy() ?? sync(join(state, "copy"))],
  ...Object.entries(changes).flatMap(([tool, input]) => [
    [`${tool}, keeping nothing`, () => call(tool, input)],
    [`${tool}, kept for undo`, () => call(tool, input, kept)],
  ]),
];

const table = {};
try {
  for (const [label, work] of cases) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      for (const path of [join(state, "undo"), join(state, "copy"), join(dir, "moved")])
        fs.rmSync(path, { recursive: true, force: true });
      fs.writeFileSync(join(dir, "big"), bytes, { flush: true });
      const began = performance.now();
      await work();
      times.push(performance.now() - began);
    }
    const sizes = new Map(
      fs
        .readdirSync(state, { recursive: true })
        .map((name) => fs.statSync(join(state, name)))
        .map((stats) => [stats.ino, stats.isFile() ? stats.size : 0]),
    );
    const storedBytes = [...sizes.values()].reduce((sum, size) => sum + size, 0);
    table[label] = { medianMs: +times.sort((a, b) => a - b)[ROUNDS >> 1].toFixed(1), storedBytes };
  }
} finally {
  await client.close();
  for (const path of [dir, state]) fs.rmSync(path, { recursive: true });
}
console.log(`A file of ${MB} MB, Node ${process.version}`);
console.table(table);
