// Measures tool search against plain BM25: node test/bench/search.mjs FOLDER
// FOLDER holds tools.json, {server: {description, tools}}, and queries.jsonl, {queries, gold} a line.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const folder = process.argv[2];
if (!folder) {
  console.error("Name the folder that holds tools.json and queries.jsonl.");
  process.exit(2);
}
const entry = fileURLToPath(new URL("../../src/host-tools/search/tool-index.ts", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "toolhelm-bench-"));
const outfile = join(scratch, "search.mjs");
await build({ entryPoints: [entry], outfile, bundle: true, format: "esm", platform: "node" });
const { createIndex } = await import(pathToFileURL(outfile));
rmSync(scratch, { recursive: true });

const read = (name) => readFileSync(join(folder, name), "utf8");
const servers = Object.entries(JSON.parse(read("tools.json")));
const tasks = read("queries.jsonl").trim().split("\n").map(JSON.parse);
const notes = new Map(servers.map(([server, { description }]) => [server, description]));
const tools = servers.flatMap(([server, listed]) =>
  listed.tools.map(({ name, description, inputSchema }) => ({
    server,
    tool: name,
    description: description ?? "",
    inputSchema,
  })),
);

/** Okapi BM25 over lower-cased words, with the usual k1 and b. */
function plainIndex(textOf) {
  const words = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const documents = tools.map((tool) => words(textOf(tool)));
  const average = documents.flat().length / documents.length;
  return {
    search(query, limit) {
      const scores = documents.map(() => 0);
      for (const word of words(query)) {
        const counts = documents.map((document) => document.filter((it) => it === word).length);
        const holders = counts.filter(Boolean).length;
        const rarity = Math.log(1 + (documents.length - holders + 0.5) / (holders + 0.5));
        counts.forEach((count, at) => {
          scores[at] += (rarity * count) / (count + 1.2 * (0.25 + (0.75 * documents[at].length) / average));
        });
      }
      return [...scores.keys()]
        .sort((a, b) => scores[b] - scores[a])
        .slice(0, limit)
        .map((at) => ({ at }));
    },
  };
}

function recall(index, counts = () => true) {
  const shares = tasks.map(({ queries, gold }) => {
    const hits = queries.flatMap((query) => index.search(query, 5)).filter(counts);
    const found = new Set(hits.map(({ at }) => tools[at].tool));
    return gold.filter((name) => found.has(name)).length / gold.length;
  });
  return (shares.reduce((sum, share) => sum + share) / shares.length).toFixed(3);
}

console.log(`recall@5 over ${tasks.length} tasks and ${tools.length} tools`);
const own = ({ server, tool, description }) => `${server} ${tool} ${description}`;
console.log(`  plain BM25                            ${recall(plainIndex(own))}`);
console.log(
  `  plain BM25, with server descriptions  ${recall(plainIndex((it) => `${own(it)} ${notes.get(it.server)}`))}`,
);
console.log(`  toolhelm                              ${recall(createIndex(tools))}`);
console.log(`  toolhelm, with server descriptions    ${recall(createIndex(tools, notes))}`);

const whole = createIndex(tools, notes);
const loaded = tasks.flatMap(({ queries }) =>
  queries.map((query) => whole.search(query, 5).filter(({ clear }) => clear).length),
);
console.log(`  of which are loaded at once           ${recall(whole, ({ clear }) => clear)}`);
console.log(
  `A search loads ${(loaded.reduce((a, b) => a + b) / loaded.length).toFixed(1)} tools, and none in ${loaded.filter((n) => n === 0).length} of ${loaded.length}`,
);

const many = Array.from({ length: 10_000 }, (_, at) => {
  const tool = tools[at % tools.length];
  return { ...tool, server: `${tool.server}-${Math.floor(at / tools.length)}` };
});
const timed = (work) => {
  const start = performance.now();
  work();
  return performance.now() - start;
};
let index;
const indexing = timed(() => {
  index = createIndex(many);
  index.search("the first search builds the index", 5);
});
const times = tasks.flatMap(({ queries }) => queries.map((query) => timed(() => index.search(query, 5))));
times.sort((a, b) => a - b);
const [median, slowest] = [times[times.length >> 1], times.at(-1)].map((ms) => ms.toFixed(1));
console.log(
  `10,000 tools: indexed in ${indexing.toFixed(0)} ms; a search takes ${median} ms (median), ${slowest} ms (slowest)`,
);
