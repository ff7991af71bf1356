import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder } from "../support/folder.ts";
import { listen, modernOnly, reference } from "../support/servers/index.ts";
import { names, open, textOf } from "./support.ts";

async function freePort() {
  const { origin, stop } = await listen(() => {});
  await stop();
  return new URL(origin).port;
}

/** Runs server-everything on `port`, and returns the way to kill it. */
async function serve(transport, port) {
  const { command, args } = reference("everything", transport);
  const child = spawn(command, args, { env: { PORT: port }, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  const kill = () => child.kill("SIGKILL") && exited;
  onTestFinished(kill);
  await new Promise((resolve) => child.stderr.on("data", (text) => String(text).includes(port) && resolve()));
  return kill;
}

async function tour(server) {
  const listing = await server.list();
  expect(names(listing)).toEqual(
    expect.arrayContaining(["echo", "trigger-elicitation-request", "read_resource"]),
  );
  expect(listing.instructions).toBeTruthy();
  expect(textOf(await server.call("get-sum", { a: 2, b: 3 }))).toContain("5");
  expect((await server.call("get-tiny-image", {})).result.content).toContainEqual(
    expect.objectContaining({ type: "image" }),
  );

  const onProgress = vi.fn();
  await server.call("trigger-long-running-operation", { duration: 0.02, steps: 2 }, { onProgress });
  expect(onProgress).toHaveBeenCalledWith({ progress: 1, total: 2 });

  const elicit = async () => ({ action: "accept", content: { name: "Ada" } });
  expect(JSON.stringify(await server.call("trigger-elicitation-request", {}, { elicit }))).toContain("Ada");

  const [{ uri }] = JSON.parse(textOf(await server.call("list_resources", {}))).resources;
  expect((await server.call("read_resource", { uri })).result.content[0].resource.uri).toBe(uri);
  expect(await server.getPrompt("args-prompt", { city: "Oslo" })).toEqual([
    { role: "user", content: { type: "text", text: expect.stringContaining("Oslo") } },
  ]);
}

test("everything, on stdio, with a task that is cancelled", async () => {
  const server = open(reference("everything", "stdio"));
  await tour(server);
  const controller = new AbortController();
  const options = { signal: controller.signal, onProgress: vi.fn(() => controller.abort()) };
  expect((await server.call("simulate-research-query", { topic: "tides" }, options)).message).toMatch(
    /cancelled/,
  );
  expect(options.onProgress.mock.calls[0][0].message).toMatch(/Gathering/);
});

test.each([
  ["streamableHttp", "/mcp"],
  ["sse", "/sse"],
])("everything, on %s found without being named, across a restart", async (transport, path) => {
  const port = await freePort();
  const kill = await serve(transport, port);
  const server = open({ url: `http://127.0.0.1:${port}${path}` });
  await tour(server);
  const onProgress = () => void kill();
  expect(
    (await server.call("trigger-long-running-operation", { duration: 60, steps: 3000 }, { onProgress })).kind,
  ).toBe("unknown");
  await serve(transport, port);
  expect(await server.call("echo", { message: "back" })).toMatchObject({
    kind: "result",
    notes: [expect.stringContaining("new session")],
  });
});

test("filesystem, which learns its folder from roots", async () => {
  const dir = folder();
  const server = open({ ...reference("filesystem"), roots: [dir] });
  await vi.waitFor(
    async () => expect(textOf(await server.call("list_allowed_directories", {}))).toContain(dir),
    { timeout: 20_000 },
  );
  await server.call("write_file", { path: join(dir, "a.txt"), content: "héllo" });
  expect(readFileSync(join(dir, "a.txt"), "utf8")).toBe("héllo");
});

test("memory", async () => {
  const server = open({ ...reference("memory"), env: { MEMORY_FILE_PATH: join(folder(), "graph.jsonl") } });
  const entities = [{ name: "Ada", entityType: "person", observations: ["counts"] }];
  await server.call("create_entities", { entities });
  expect((await server.call("read_graph", {})).result.structuredContent).toEqual({ entities, relations: [] });
});

test("a 2026-07-28-only server, quick or slow to start, whose list changes through a subscription", async () => {
  const starts = ["0", "900"].map(async (START_DELAY_MS) => {
    const server = open({ ...modernOnly, env: { START_DELAY_MS } });
    expect(await server.list()).toMatchObject({ protocol: "2026-07-28" });
    expect(textOf(await server.call("add", { a: 1, b: 2 }))).toBe("3");
    await server.call("unlock", {});
    expect(names(await server.list())).toEqual(["add", "unlock", "secret"]);
  });
  await Promise.all(starts);
});
