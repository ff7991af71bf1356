// The way to the endpoint: overloads, redirects, certificates and odd streams.
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Retries } from "../../src/runtime/steps/retry.ts";
import { agentWith } from "../support/agent.ts";
import { standIn } from "../support/api/vitest.ts";
import { listen } from "../support/servers/index.ts";

const soon = { "retry-after-ms": "2" };

test("an overload is ridden out, where another fault ends the run after six tries", async () => {
  const { agent } = await agentWith((_, { index }) => (index < 40 ? { status: 529, headers: soon } : "back"));
  expect((await agent.run("go")).answer).toBe("back");
  const broken = await agentWith(() => ({ status: 500, headers: soon }));
  expect((await broken.agent.run("go")).outcome).toBe("failed");
  expect(broken.api.requests).toHaveLength(6);
});

test("that lasts ten minutes, with no wait above 30 s", async () => {
  const waits = [];
  const parts = { config: { retry: {} }, throttle: {} };
  const run = { parts, clock: { leftMs: Infinity }, emit: ({ waitMs }) => waits.push(waitMs) };
  // An aborted signal skips the waits themselves.
  const retries = new Retries(run, AbortSignal.abort());
  while (!(await retries.after({ kind: "overloaded", message: "Overloaded" })));
  expect(Math.floor(waits.reduce((sum, ms) => sum + ms) / 60_000)).toBe(10);
  expect(Math.max(...waits)).toBeLessThanOrEqual(30_000);
});

test("and never past the time limit", async () => {
  const { agent } = await agentWith(() => ({ status: 529 }));
  expect(await agent.run("go", { maxSeconds: 1 })).toMatchObject({ outcome: "failed", cause: "overloaded" });
});

test.each(["/v1", "/v1/", "/v1/messages"])("a baseURL may end in %s, and gets its headers", async (end) => {
  const gateway = await standIn(["hi"]);
  const { agent } = await agentWith([], { baseURL: gateway.url + end, headers: { "X-Team": "blue" } });
  expect((await agent.run("go")).answer).toBe("hi");
  expect(gateway.headers[0]["x-team"]).toBe("blue");
});

test("a 307 is followed with the body, and to another origin without the credentials", async () => {
  const target = await standIn(["hi"], { plain: true, thinking: false });
  const keys = [];
  const { origin } = await listen((request, response) => {
    const moved = request.url.startsWith("/new");
    if (moved) keys.push(request.headers.authorization);
    response
      .writeHead(307, { location: moved ? target.url + request.url.slice(4) : `/new${request.url}` })
      .end();
  });
  const config = {
    baseURL: origin,
    model: "m",
    apiKey: "gateway-key",
    headers: { "x-secret": "gateway-too" },
  };
  expect((await (await agentWith([], config)).agent.run("go")).answer).toBe("hi");
  expect(new Set(keys)).toEqual(new Set(["Bearer gateway-key"]));
  expect(JSON.stringify(target.headers)).not.toContain("gateway-");
});

test("a 301 names the new address", async () => {
  const { origin } = await listen((_, response) => response.writeHead(301, { location: "/elsewhere" }).end());
  const { reason } = await (await agentWith([], { baseURL: origin })).agent.run("go");
  expect(reason).toMatch(/has moved to .*\/elsewhere/);
});

test("a server that is not running is named as the likely cause", async () => {
  const { origin, stop } = await listen(() => {});
  await stop();
  const { agent } = await agentWith([], { baseURL: origin, retry: { attempts: 1 } });
  expect(await agent.run("go")).toMatchObject({
    outcome: "failed",
    reason: expect.stringContaining("server running?"),
  });
});

async function streaming(...streams) {
  const bodies = [];
  const { origin } = await listen(async (request, response) => {
    if (request.method === "GET") return response.writeHead(404).end();
    const events = streams[bodies.push(await json(request)) - 1];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  return { bodies, ...(await agentWith([], { baseURL: origin })) };
}

const start = (content, stop_reason = null) => ({
  type: "message_start",
  message: { content, stop_reason, usage: { input_tokens: 5, output_tokens: 1 } },
});
const whole = [start([{ type: "text", text: "All at once." }], "end_turn"), { type: "message_stop" }];

test("content that comes whole in message_start is the reply", async () => {
  const { agent, of } = await streaming(whole);
  expect((await agent.run("go")).answer).toBe("All at once.");
  expect(of("text")).toEqual([{ type: "text", text: "All at once." }]);
});

test("a block of an unknown kind goes back with all its deltas", async () => {
  const delta = (content) => ({
    type: "content_block_delta",
    index: 0,
    delta: { type: "novel_delta", content },
  });
  const { agent, bodies } = await streaming(
    [
      start([]),
      { type: "content_block_start", index: 0, content_block: { type: "novel", content: null } },
      delta("one "),
      delta("two"),
      { type: "content_block_stop", index: 0 },
      { type: "content_block_start", index: 1, content_block: { type: "text", text: "Hi" } },
      { type: "content_block_stop", index: 1 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 3 } },
    ],
    whole,
  );
  await agent.run("go");
  await agent.resume("last", "more");
  expect(bodies[1].messages[1].content[0]).toEqual({ type: "novel", content: "one two" });
});
