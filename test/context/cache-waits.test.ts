// The cache outlasts wide turns and long waits. The stand-in shares this process's clock.
import { afterEach, expect, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { Host } from "../../src/runtime/agent.ts";
import { MemoryStore } from "../../src/store/memory-store.ts";
import { agentWith } from "../support/agent.ts";
import { standIn, text, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const TASK = "word ".repeat(8000);
const reads = (api) => api.usage.map((usage) => usage.cache_read_input_tokens > 9000);
const isRenewal = (body) => body.max_tokens === 1;
const realTimeout = setTimeout;

afterEach(() => void vi.useRealTimers());

/** Moves the clock on, and waits for each request that this sets off to be on record. */
async function pass(minutes, facts) {
  for (let step = 0; step < minutes * 6; step++) {
    await vi.advanceTimersByTimeAsync(10_000);
    do await new Promise((resolve) => realTimeout(resolve, 1));
    while (facts.state.inFlight);
  }
}

async function sessionWith(script) {
  const server = await scriptedHttp({ tools: { step: () => "ok" } });
  const api = await standIn((body, about) => (isRenewal(body) ? "." : script(about)));
  Object.assign(process.env, api.env);
  const store = new MemoryStore();
  const host = new Host(loadConfig({ mcpServers: { s: server.entry } }, { dir: folder() }), { store });
  const session = await host.open({ id: "one" });
  await host.parts.servers.catalog();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"], shouldAdvanceTime: true });
  return { api, host, session, store };
}

test("a reply of many blocks does not lose the cache", async () => {
  const server = await scriptedHttp({ tools: { step: () => "ok" } });
  const wide = Array.from({ length: 15 }, (_, n) => [text(`Now ${n}.`), use("s__step", { n })]).flat();
  const { agent, api } = await agentWith([wide, use("s__step"), "Done."], {
    mcpServers: { s: server.entry },
  });
  await agent.run(TASK);
  expect(reads(api)).toEqual([false, true, true]);
});

test.each([
  [4, [false, true]],
  [12, [false, true, true, true]],
  [60, [false, ...Array(8).fill(true), false]],
])("a round that waits for %d minutes", async (minutes, expected) => {
  const { api, host, session } = await sessionWith(({ turn }) => (turn ? "Done." : use("s__step")));
  const approve = () => pass(minutes, session.progress).then(() => "once");
  const result = await session.send(TASK, { approve });
  expect([result.outcome, result.turns, reads(api)]).toEqual(["done", 2, expected]);
  expect(result.usage.cacheRead).toBe(api.usage.reduce((sum, one) => sum + one.cache_read_input_tokens, 0));
  vi.useRealTimers();
  await host.close();
});

test("a pause in a chat keeps the cache, off the clock, and leaves the run ended at its whole cost", async () => {
  const { api, host, session, store } = await sessionWith(() => "Hello.");
  const first = await session.send(TASK);
  await session.keepingWarm(pass(10, session.progress));
  const facts = [];
  for await (const fact of store.read("one")) facts.push(fact);
  const last = facts.at(-1);
  expect(last).toMatchObject({ type: "end", ending: { outcome: "done" } });
  expect(last.totals.costUsd).toBeGreaterThan(first.costUsd);
  await session.send("And now?");
  expect(reads(api)).toEqual([false, true, true, true]);
  await session.keepingWarm(pass(60, session.progress));
  expect(api.requests.filter(isRenewal)).toHaveLength(5);
  vi.useRealTimers();
  await host.close();
});
