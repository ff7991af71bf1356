// The API's rate limits: token buckets that fill evenly over a minute, and the headers that tell of them.

/**
 * `limits` has the allowance a minute for any of `requests`, `input-tokens` and `output-tokens`. `left` is the
 * share that each bucket starts with, and `burst` a cap on requests at once that no header shows.
 */
export function createLimiter({ left = 1, burst = undefined, ...limits } = {}) {
  const bucket = (kind, limit, depth = limit) => ({ kind, limit, depth, level: depth * left });
  const shown = Object.entries(limits).map(([kind, limit]) => bucket(kind, limit));
  const all = burst ? [...shown, bucket("requests", limits.requests, burst)] : shown;
  let at: number | undefined;
  const fill = () => {
    const now = performance.now();
    for (const one of all)
      one.level = Math.min(one.depth, one.level + ((now - (at ?? now)) * one.limit) / 60_000);
    at = now;
  };
  const msUntil = ({ level, limit }, amount) => Math.max(0, ((amount - level) / limit) * 60_000);
  const take = (cost) => {
    fill();
    for (const one of all) one.level -= cost[one.kind] ?? 0;
  };
  return {
    take,
    /** Takes a request's cost, or gives the seconds to wait. Output is taken later, as it is written. */
    admit(inputTokens) {
      fill();
      const cost = { requests: 1, "input-tokens": inputTokens, "output-tokens": 1 };
      const ms = Math.max(0, ...all.map((one) => msUntil(one, Math.min(one.depth, cost[one.kind]))));
      if (ms === 0) take(cost);
      return Math.ceil(ms / 1000);
    },
    headers: () =>
      shown.flatMap((one) => {
        const unit = one.kind === "requests" ? 1 : 1000;
        const remaining = Math.max(0, (unit === 1 ? Math.floor : Math.round)(one.level / unit) * unit);
        const reset = new Date(Date.now() + msUntil(one, one.limit)).toISOString().replace(/\.\d+/, "");
        return Object.entries({ limit: one.limit, remaining, reset }).map(([name, value]) => [
          `anthropic-ratelimit-${one.kind}-${name}`,
          value,
        ]);
      }),
  };
}
