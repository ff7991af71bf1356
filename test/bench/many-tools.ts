// What a large catalog adds to each row of a batch. Run it with Node 24, after `npm run build`.
import { site } from "./batch-site.ts";
import { generateCatalog } from "./catalogs.ts";

const ROWS = 500;

console.log("| Tools | Host CPU a row, ms | Peak host memory, MB |\n|---:|---:|---:|");
for (const count of [1, 250]) {
  const { batch, close } = await site(ROWS, 0, {
    tools: Object.values(generateCatalog(count - 1, 1)).flat(),
  });
  const { cpuMs, megabytes } = await batch(50).finally(close);
  console.log(`| ${count} | ${(cpuMs / ROWS).toFixed(1)} | ${megabytes} |`);
}
