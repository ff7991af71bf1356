// A batch against rate limits, with and without the headers that pace it. Run it with Node 24, after `npm run build`.
import { site } from "./batch-site.ts";

const CASES = {
  "120 requests": { requests: 120 },
  "120 requests, enforced as 2 a second": { requests: 120, burst: 2 },
  "12,000 output tokens": { "output-tokens": 12_000 },
};

// They mostly wait, so they run side by side.
const lines = Object.entries(CASES).flatMap(([name, rateLimits]) =>
  [false, true].map(async (limitHeaders) => {
    const options = { api: { rateLimits, limitHeaders }, outputTokens: 100 };
    const { batch, api, close } = await site(150, 1000, options);
    const { seconds } = await batch(100).finally(close);
    return `| ${name} | ${limitHeaders ? "yes" : "no"} | ${api.limited.length} | ${Math.round(seconds)} |`;
  }),
);
console.log("| Limit a minute | Paced | 429s | Seconds |\n|---|---|---:|---:|");
console.log((await Promise.all(lines)).join("\n"));
