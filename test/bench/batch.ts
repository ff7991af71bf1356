// Memory and pace of `batch` with 1,000 runs in flight. Run it with Node 24, after `npm run build`.
import { site } from "./batch-site.ts";

console.log("| Rows | Most requests at once | Runs a second | Peak host memory, MB |\n|---:|---:|---:|---:|");
for (const rows of [1000, 10_000, 100_000]) {
  const { batch, requests, close } = await site(rows, 2000);
  const { seconds, megabytes } = await batch(1000).finally(close);
  console.log(`| ${rows} | ${requests.most} | ${Math.round(rows / seconds)} | ${megabytes} |`);
}
