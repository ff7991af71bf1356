// Pacing by the rate-limit headers: in simulated time against the stand-in's buckets, and then for real.
import Anthropic from "@anthropic-ai/sdk";
import { describe, expect, test, vi } from "vitest";
import { Pace } from "../../src/model/pace.ts";
import { rateLimitsIn } from "../../src/model/rate-limits.ts";
import { memoryRecords } from "../../src/store/records.ts";
import { sharedWait } from "../../src/store/shared-wait.ts";
import { BATCH, numbered } from "../batch/support.ts";
import { agentWith } from "../support/agent.ts";
import { createLimiter } from "../support/api/rate-limits.ts";
import { standIn } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const open = () => new AbortController().signal;
const SIZE = { atLeast: 0, likely: 10_000, atMost: 30_000 };
const simulated = (name, work) =>
  test(name, async () => {
    vi.useFakeTimers({ loopLimit: 30_000 });
    try {
      await Promise.all([work(), vi.runAllTimersAsync()]);
    } finally {
      vi.useRealTimers();
    }
  });

/** Requests of 10,000 tokens, of which 1,000 are no cache read. Answers take a second, and replies five more. */
async function load(limits, { processes = 1, each = 100, requests = 600 }) {
  const limiter = createLimiter(limits);
  const started = performance.now();
  let [left, refused, lastAt] = [requests, 0, 0];
  const ask = async (pace, since) => {
    const ticket = await pace.enter(SIZE, since, open());
    if (pace.heldMs > 0) {
      await sleep(pace.heldMs + 1);
      ticket.close();
      return ask(pace, since);
    }
    const seconds = limiter.admit(1000);
    const read = rateLimitsIn(new Headers(limiter.headers()));
    if (!seconds) lastAt = performance.now();
    await sleep(seconds ? 100 : 1000);
    ticket.answered(read);
    if (seconds) {
      refused++;
      ticket.close();
      pace.hold(seconds * 1000);
      await sleep(pace.heldMs);
      return ask(pace, since);
    }
    const output = 100 + (Math.round(since) % 5) * 100;
    for (let second = 0; second < 5; second++) {
      await sleep(1000);
      limiter.take({ "output-tokens": output / 5 });
    }
    ticket.close({ input: 1000, cacheWrite: 0, cacheRead: 9000, output });
  };
  const paces = Array.from({ length: processes }, () => new Pace(true));
  const lane = async (pace) => {
    while (left-- > 0) await ask(pace, requests - left);
  };
  await Promise.all(paces.flatMap((pace) => Array.from({ length: each }, () => lane(pace))));
  return { refused, minutes: (lastAt - started) / 60_000 };
}

describe.each([1, 4])("%i processes on one account", (processes) => {
  for (const [kind, limit] of Object.entries({
    requests: 50,
    "input-tokens": 50_000,
    "output-tokens": 15_000,
  }))
    simulated(`keep within its ${kind}, and use them`, async () => {
      const { refused, minutes } = await load({ [kind]: limit }, { processes });
      // 600 requests at 50 a minute, less a bucket that starts full.
      expect(minutes).toBeLessThan(11 * 1.06);
      expect(refused).toBeLessThanOrEqual(processes === 1 ? 0 : 30);
    });
});

simulated("a limit that is enforced by the second is learnt from its first 429s", async () => {
  const { refused, minutes } = await load({ requests: 120, burst: 2 }, {});
  expect(refused).toBeLessThan(50);
  expect(minutes).toBeLessThan(5 * 1.1);
});

simulated("no header holds a request for over two minutes, and the oldest run goes first", async () => {
  const pace = new Pace();
  const empty = { limit: 1, remaining: 0 };
  (await pace.enter(SIZE, 0, open())).answered({
    requests: empty,
    "input-tokens": empty,
    "output-tokens": empty,
  });
  const [order, stop, started] = [[], new AbortController(), performance.now()];
  const waits = [3, 1, 2].map((since) =>
    pace
      .enter(SIZE, since, since === 2 ? stop.signal : open())
      .then((ticket) => order.push([since, !!ticket])),
  );
  stop.abort();
  await Promise.all(waits);
  expect(order).toEqual([
    [2, false],
    [1, true],
    [3, true],
  ]);
  expect(performance.now() - started).toBeLessThanOrEqual(2 * 120_001);
});

test.each(["0", "-5", "many", "1e999", ""])("a limit of %j is no limit", (limit) => {
  const headers = {
    "anthropic-ratelimit-requests-limit": limit,
    "anthropic-ratelimit-requests-remaining": "0",
  };
  expect(rateLimitsIn(new Headers(headers))).toEqual({});
});

describe("the wait after a 429", () => {
  simulated("ends for all when it ends for its process, whatever the date does", async () => {
    const records = memoryRecords();
    const [a, b] = [sharedWait(records, "w"), sharedWait(records, "w")];
    await a.announce(10_000);
    await sleep(8000);
    vi.setSystemTime(Date.now() + 86_400_000);
    expect(await b.leftMs()).toBeGreaterThan(0);
    vi.setSystemTime(Date.now() - 2 * 86_400_000);
    await sleep(2500);
    expect(await b.leftMs()).toBeLessThanOrEqual(0);
    expect(await records.get("w")).toBeUndefined();
  });

  simulated("is not cut short by a shorter one, and may outlast a minute", async () => {
    const records = memoryRecords();
    const [a, b, c] = [1, 2, 3].map(() => sharedWait(records, "w"));
    await Promise.all([a.announce(150_000), b.announce(1000)]);
    for (const ms of [5000, 70_000, 70_000]) {
      await sleep(ms);
      expect(await c.leftMs()).toBeGreaterThan(0);
    }
  });

  simulated("of a process that died costs a minute at most, once", async () => {
    const records = memoryRecords();
    await records.set("w", "86400000 dead");
    expect(await sharedWait(records, "w").leftMs()).toBe(60_000);
    await sleep(60_500);
    expect(await records.get("w")).toBeUndefined();
  });
});

test("a batch meets no 429, and its time in the queue is no run's time", async () => {
  // The bucket starts with 2 requests, and the pace keeps 14 in reserve: each later row waits past its limit.
  const api = await standIn(() => "ok", { rateLimits: { requests: 120, left: 0.02 } });
  const { cli } = project({}, { api, files: { "in.jsonl": numbered(10) } });
  const { code, stderr } = await cli(...BATCH, "--concurrency", "10", "--timeout", "6");
  expect([code, api.limited, api.requests.length]).toEqual([0, [], 10]);
  expect(stderr).toContain("Waiting for room under the API's rate limits");
});

test("a caller's own client is paced too", async () => {
  const api = await standIn(() => "ok", { rateLimits: { requests: 1200, left: 0.005 } });
  const client = new Anthropic({ baseURL: api.url, apiKey: "dummy" });
  const { agent } = await agentWith([], {}, { client });
  await agent.run("first");
  await Promise.all(Array.from({ length: 30 }, () => agent.run("go")));
  expect([api.limited, api.requests.length]).toEqual([[], 31]);
});
