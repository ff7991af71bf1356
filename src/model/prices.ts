// What a model costs and how much it takes, from config/prices.json and the user's overrides.
import table from "../../config/prices.json" with { type: "json" };
import type { Config } from "../config/types.ts";
import type { Usage } from "../core/facts.ts";
import { promptTokens } from "../core/state.ts";

interface Rates {
  input: number;
  output: number;
  cacheWrite: number;
  cacheRead: number;
}

interface Entry extends Rates {
  windowTokens: number;
  maxTokens: number;
  /** Rates for the whole of a request whose prompt is above a size. */
  long?: Rates & { aboveTokens: number };
}

export interface Tariff extends Entry {
  webSearchUsd: number;
  /** Neither the table nor the config has this model. */
  guessed: boolean;
}

/** Above what the models are known to write. It bounds the cost of output that was never reported. */
export const TOP_TOKENS_PER_SECOND = 200;

const models = new Map<string, Entry>(Object.entries(table.models));

export function tariffOf(
  model: string,
  config: Pick<Config, "prices" | "webSearchUsd" | "context" | "maxTokens">,
): Tariff {
  // A dated snapshot costs what its alias does.
  const known = models.get(model) ?? models.get(model.replace(/-\d{8}$/, ""));
  const own = Object.hasOwn(config.prices, model) ? config.prices[model] : undefined;
  const highest = (rate: keyof Rates) => Math.max(...[...models.values()].map((entry) => entry[rate]));
  const rates = own
    ? { cacheWrite: own.input * 1.25, cacheRead: own.input * 0.1, ...own }
    : (known ?? {
        input: highest("input"),
        output: highest("output"),
        cacheWrite: highest("cacheWrite"),
        cacheRead: highest("cacheRead"),
      });
  return {
    ...rates,
    windowTokens: config.context.windowTokens ?? known?.windowTokens ?? 200_000,
    maxTokens: known?.maxTokens ?? config.maxTokens,
    webSearchUsd: config.webSearchUsd ?? table.webSearchUsd,
    guessed: !own && !known,
  };
}

function ratesAt(tariff: Tariff, tokens: number): Rates {
  return tariff.long && tokens > tariff.long.aboveTokens ? tariff.long : tariff;
}

export function costOf(usage: Usage, tariff: Tariff): number {
  const rates = ratesAt(tariff, promptTokens(usage));
  const perMillion =
    usage.input * rates.input +
    usage.output * rates.output +
    usage.cacheWrite * rates.cacheWrite +
    usage.cacheRead * rates.cacheRead;
  return perMillion / 1e6 + usage.webSearches * tariff.webSearchUsd;
}

/** The most that a request can cost: a cache entry may have lapsed, so none is counted on. */
export function worstCase(tariff: Tariff, tokens: number, webSearches: number) {
  const rates = ratesAt(tariff, tokens);
  return {
    fixedUsd:
      (tokens * Math.max(rates.input, rates.cacheWrite, rates.cacheRead)) / 1e6 +
      webSearches * tariff.webSearchUsd,
    usdPerOutputToken: rates.output / 1e6,
  };
}
