// The wait after a 429, for processes that share a store. The record holds a length and no date, so their clocks
// need not agree: each counts from when it first saw the record, and the first to finish takes it away.
import { randomUUID } from "node:crypto";
import type { Records } from "./records.ts";

/** How long one look at the record serves. */
const FRESH_MS = 200;
/** This is what the record of a process that died can cost. A longer wait is announced again. */
const LONGEST_MS = 60_000;

export function sharedWait(records: Records, key: string) {
  let seen: { text?: string; until: number } = { until: 0 };
  let ownUntil = 0;
  let look: Promise<void> | undefined;
  let lookedAt = -Infinity;
  let timer: NodeJS.Timeout | undefined;

  const see = (text: string | undefined) => {
    const ms = Math.min(Number.parseFloat(text ?? "") || 0, LONGEST_MS);
    if (text !== seen.text) seen = { text, until: performance.now() + ms };
  };

  async function sync(): Promise<void> {
    see(await records.get(key));
    const now = performance.now();
    if (
      ownUntil > now &&
      (seen.until <= now || (ownUntil > seen.until + FRESH_MS && ownUntil < now + LONGEST_MS))
    ) {
      const text = `${Math.ceil(ownUntil - now)} ${randomUUID()}`;
      see(text);
      await records.set(key, text);
    } else if (seen.text !== undefined && seen.until <= now) await records.delete(key);
  }

  function refresh(): Promise<void> {
    // Without the store a process still keeps its own waits.
    look ??= sync()
      .catch(() => {})
      .finally(() => {
        [look, lookedAt] = [undefined, performance.now()];
        clearTimeout(timer);
        // The record must go on time, and a longer wait outlast it, even if no run is waiting here.
        if (ownUntil > lookedAt || seen.until > lookedAt) timer = setTimeout(refresh, FRESH_MS).unref();
      });
    return look;
  }

  return {
    async announce(ms: number): Promise<void> {
      ownUntil = Math.max(ownUntil, performance.now() + ms);
      await look;
      await refresh();
    },
    async leftMs(): Promise<number> {
      if (performance.now() - lookedAt >= FRESH_MS) await refresh();
      return seen.until - performance.now();
    },
  };
}
