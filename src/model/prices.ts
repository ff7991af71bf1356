// What a request costs, from config/prices.json and the user's overrides.
import table from "../../config/prices.json" with { type: "json" };
import type { Usage } from "../core/facts.ts";
import { promptTokens } from "../core/state.ts";
import type { Attempt } from "./model.ts";

/** Dollars per million tokens. */
interface Rates {
  input: number;
  output: number;
  cacheWrite: number;
  cacheRead: number;
}

interface TieredRates extends Rates {
  /** Rates for the whole of a request whose prompt is above a size. */
  long?: Rates & { aboveTokens: number };
}

export interface Price extends TieredRates {
  webSearchUsd: number;
  /** Multiplies the rates: a cloud's regional endpoints cost more. */
  factor: number;
  /** The largest factor that a reply may turn out to have. */
  worstFactor: number;
}

/** Above what the models are known to write. It bounds the cost of output that was never reported. */
export const TOP_TOKENS_PER_SECOND = 200;
/** For keeping a request within one region. */
export const REGIONAL_FACTOR = 1.1;
export const FAST_FACTOR = 2;
export const WEB_SEARCH_USD = table.webSearchUsd;
/** A write to the one-hour cache, against the input rate. */
export const HOUR_WRITE_FACTOR = 2;

export const MODELS = new Map<string, TieredRates & { windowTokens: number; maxTokens: number }>(
  Object.entries(table.models),
);

export const FREE: Rates = { input: 0, output: 0, cacheWrite: 0, cacheRead: 0 };

const highest = (rate: keyof Rates) => Math.max(...[...MODELS.values()].map((entry) => entry[rate]));

/** For a model whose price is unknown, so that a dollar limit still holds. */
export const HIGHEST: Rates = {
  input: highest("input"),
  output: highest("output"),
  cacheWrite: highest("cacheWrite"),
  cacheRead: highest("cacheRead"),
};

export function withCacheRates(rates: Pick<Rates, "input" | "output"> & Partial<Rates>): Rates {
  const { input, output, cacheWrite = input * 1.25, cacheRead = input * 0.1 } = rates;
  return { input, output, cacheWrite, cacheRead };
}

export function ratesAt(rates: TieredRates, tokens: number): Rates {
  return rates.long && tokens > rates.long.aboveTokens ? rates.long : rates;
}

function tokensUsd(usage: Usage, tiered: TieredRates, hourWrites = 0): number {
  const rates = ratesAt(tiered, promptTokens(usage));
  const perMillion =
    usage.input * rates.input +
    usage.output * rates.output +
    (usage.cacheWrite - hourWrites) * rates.cacheWrite +
    hourWrites * rates.input * HOUR_WRITE_FACTOR +
    usage.cacheRead * rates.cacheRead;
  return perMillion / 1e6;
}

export function costOf({ usage, billing = {} }: Pick<Attempt, "usage" | "billing">, price: Price): number {
  const { hourWrites, factor = 1, extra = [] } = billing;
  const tokens = extra.reduce(
    (sum, part) => sum + tokensUsd(part.usage, part.model ? (MODELS.get(part.model) ?? HIGHEST) : price),
    tokensUsd(usage, price, hourWrites),
  );
  return tokens * price.factor * factor + usage.webSearches * price.webSearchUsd;
}
