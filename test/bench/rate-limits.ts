// A batch against rate limits, with and without the headers that it paces itself by. Run it with Node 24, after `npm run build`.
import { site } from "./batch-site.ts";

const CASES = {
  "1,000 requests": { requests: 1000 },
  "1,000 requests, 17 at once": { requests: 1000, burst: 17 },
  "30,000 output tokens": { "output-tokens": 30_000 },
};

console.log("| Limit a minute | Paced | 429s | Seconds |\n|---|---|---:|---:|");
for (const [name, rateLimits] of Object.entries(CASES)) {
  const measured = [false, true].map(async (limitHeaders) => {
    const { batch, api, close } = await site(1000, 1000, {
      api: { rateLimits, limitHeaders },
      outputTokens: 30,
    });
    const { seconds } = await batch(200).finally(close);
    return `| ${name} | ${limitHeaders ? "yes" : "no"} | ${api.limited.length} | ${Math.round(seconds)} |`;
  });
  console.log((await Promise.all(measured)).join("\n"));
}
