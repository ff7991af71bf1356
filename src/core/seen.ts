// What a run's requests have shown of the cost of its next.
import type { Usage } from "./facts.ts";
import { promptTokens } from "./state.ts";

/** Some models cache no prompt below this. */
const CACHEABLE_TOKENS = 4096;

export interface Seen {
  /** The most that one web search has brought. */
  searchTokens: number;
  /** The endpoint cached nothing of the latest prompt that was long enough. */
  uncached: boolean;
}

export const NOTHING_SEEN: Seen = { searchTokens: 0, uncached: false };

export function ignoresCache(usage: Usage): boolean {
  return usage.input > CACHEABLE_TOKENS && usage.cacheRead + usage.cacheWrite === 0;
}

export function seenAfter(seen: Seen, usage: Usage): Seen {
  return {
    searchTokens: Math.max(seen.searchTokens, usage.web?.largestSearch ?? 0),
    uncached: promptTokens(usage) > CACHEABLE_TOKENS ? ignoresCache(usage) : seen.uncached,
  };
}
