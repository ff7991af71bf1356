// The most that a request can cost. A cache entry may have lapsed, so none is counted on.
import { NO_USAGE, promptTokens } from "../core/state.ts";
import type { Endpoint } from "./endpoint.ts";
import { ratesAt } from "./prices.ts";
import { type WebUse, withUses } from "./web.ts";

export function worstCase({ price, cache }: Endpoint, tokens: number, uses: WebUse[]) {
  const usage = withUses({ ...NO_USAGE, cacheWrite: tokens }, uses, cache !== undefined);
  const rates = ratesAt(price, promptTokens(usage));
  const usd = (rate: number) => (rate * price.worstFactor) / 1e6;
  const fresh = usd(Math.max(rates.input, rates.cacheWrite, rates.cacheRead));
  const again = cache ? usd(rates.cacheRead) : fresh;
  return {
    fixedUsd:
      (usage.input + usage.cacheWrite) * fresh +
      usage.cacheRead * again +
      usage.webSearches * price.webSearchUsd,
    // What the model writes ahead of a use is read in each later pass.
    usdPerOutputToken: usd(rates.output) + (uses.length > 0 ? fresh + (uses.length - 1) * again : 0),
  };
}
