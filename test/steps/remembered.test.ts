// The first request goes out on the tools that the servers listed last time, and that never makes a run wrong.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { createAgent } from "../../src/index.ts";
import { standIn, text, use } from "../support/api/vitest.ts";
import { scriptedHttp } from "../support/servers/index.ts";

async function setUp(settings = {}) {
  const live = { description: "old", listed: Promise.resolve() };
  const list = async () => {
    await live.listed;
    return { tools: [{ name: "write", description: live.description, inputSchema: { type: "object" } }] };
  };
  const server = await scriptedHttp({ tools: { write: () => "ok" }, methods: { "tools/list": list } });
  const api = await standIn(({ tools }, { turn }) =>
    turn ? "done" : [text(`saw ${tools.at(-1).description}. `), use("s__write", {})],
  );
  Object.assign(process.env, api.env);
  const launch = () => {
    const shown = [];
    const agent = createAgent({ mcpServers: { s: { ...server.entry, ...settings } } });
    const onEvent = (event) => event.type === "text" && shown.push(event.text);
    return { shown, done: agent.run("go", { allow: ["s.*"], onEvent }).finally(() => agent.close()) };
  };
  await launch().done;
  api.requests.length = 0;
  let release = () => {};
  live.listed = new Promise((resolve) => {
    release = resolve;
  });
  return { live, server, api, launch, release };
}

test("the model starts before the server has listed, and nothing is shown or run until it has", async () => {
  const { server, api, launch, release } = await setUp();
  const { shown, done } = launch();
  await vi.waitFor(() => expect(api.requests).toHaveLength(1), 10_000);
  await sleep(100);
  expect([shown, server.calls().length]).toEqual([[], 1]);
  release();
  expect(await done).toMatchObject({ outcome: "done", turns: 2 });
  expect([shown.join(""), api.requests.length]).toEqual(["saw old. done", 2]);
});

test("a difference discards that request, counts its cost, and sends the right one", async () => {
  const { live, server, api, launch, release } = await setUp();
  live.description = "new";
  const { shown, done } = launch();
  await vi.waitFor(() => expect(api.requests).toHaveLength(1), 10_000);
  await sleep(100);
  release();
  const result = await done;
  expect([shown.join(""), result.turns, server.calls().length]).toEqual(["saw new. done", 2, 2]);
  expect(result.usage.output).toBe(api.usage.slice(2).reduce((sum, usage) => sum + usage.output_tokens, 0));
  expect(api.requests).toHaveLength(3);
});

test("a required server is waited for", async () => {
  const { server, api, launch, release } = await setUp({ required: true });
  const { done } = launch();
  await vi.waitFor(() => expect(server.received("tools/list")).toHaveLength(2), 10_000);
  await sleep(100);
  expect(api.requests).toEqual([]);
  release();
  expect((await done).outcome).toBe("done");
});
