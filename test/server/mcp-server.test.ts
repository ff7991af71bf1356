import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { beforeAll, describe, expect, test } from "vitest";
import { defineTool, z } from "../../src/tool-sdk/index.ts";
import { createMcpServer } from "../../src/tool-sdk/mcp-server.ts";
import { folder } from "../support/folder.ts";
import { connect, entry } from "./connect.ts";

const file = join(
  folder({
    "tools.ts": `
import { setTimeout as sleep } from "node:timers/promises";
import { defineTool, media, z } from "toolhelm/server";
console.log("log at import");
process.stdout.write("write at import, with no line end");
setInterval(() => {}, 1000);
export const instructions = "Be brief.";
export const notATool = { description: "x", run() {} };
export const echo = defineTool({
  description: "Echo.", readOnly: true, input: z.object({ value: z.unknown().optional(), n: z.int().default(1) }),
  run({ value }) { process.stdout.write("noise"); return value; },
});
export const odd = defineTool({ run: () => ({ big: 2n ** 64n, set: new Set([1]), map: new Map([["a", 1]]), nan: NaN }) });
export const point = defineTool({ input: z.object({ x: z.unknown() }), output: z.object({ x: z.number() }), run: (args) => ({ ...args, extra: 1 }) });
export const maybe = defineTool({ output: z.object({ x: z.number() }).nullable(), run: () => ({ x: 1 }) });
export const picture = defineTool({ run: () => ["A dot:", media(Uint8Array.of(1, 2, 3), "image/png")] });
export const fail = defineTool({ run() { throw new Error("It broke", { cause: new Error("no disk") }); } });
export const wait = defineTool({
  async run(_args, { signal, progress }) {
    progress(1, 2, "half");
    await sleep(60_000, null, { signal }).catch(() => console.log("saw the cancel"));
  },
});`,
  }),
  "tools.ts",
);
const args = [entry("module-host"), file];
const textBlock = (text) => ({ type: "text", text });

describe.each([{ line: "v1" }, { line: "v2", negotiate: true }])("with the $line client", (options) => {
  let server: Awaited<ReturnType<typeof connect>>;
  let tools = [];
  beforeAll(async () => {
    server = await connect(args, options);
    ({ tools } = await server.client.listTools());
  });

  test("lists the tools and nothing else", () => {
    expect(tools.map(({ name }) => name)).toEqual([
      "echo",
      "fail",
      "maybe",
      "odd",
      "picture",
      "point",
      "wait",
    ]);
    expect(tools[0]).toEqual({
      name: "echo",
      description: "Echo.",
      inputSchema: { type: "object", properties: { value: {}, n: { type: "integer", default: 1 } } },
      annotations: { readOnlyHint: true },
    });
    expect(server.client.getInstructions()).toBe("Be brief.");
  });

  test.each([
    ["hi", { content: [textBlock("hi")] }],
    [undefined, { content: [textBlock("Done.")] }],
    [{ a: 1 }, { content: [textBlock('{"a":1}')], structuredContent: { a: 1 } }],
    [0, { content: [textBlock("0")], structuredContent: { result: 0 } }],
    [null, { content: [textBlock("null")], structuredContent: { result: null } }],
    [["a"], { content: [textBlock('["a"]')], structuredContent: { result: ["a"] } }],
  ])("returns %j", async (value, result) => {
    expect(await server.call("echo", { value })).toEqual(result);
  });

  test("returns images, and values that JSON lacks", async () => {
    expect((await server.call("picture")).content).toEqual([
      textBlock("A dot:"),
      { type: "image", data: "AQID", mimeType: "image/png" },
    ]);
    expect(await server.text("odd")).toBe(
      '{"big":"18446744073709551616","set":[1],"map":{"a":1},"nan":"NaN"}',
    );
  });

  test("holds a result to its output schema", async () => {
    expect((await server.call("point", { x: 1 })).structuredContent).toEqual({ x: 1 });
    expect((await server.call("maybe")).structuredContent).toEqual({ result: { x: 1 } });
    await expect(server.text("point", { x: "one" })).rejects.toThrow("The tool ran, but its result breaks");
  });

  test("reports mistakes", async () => {
    expect(await server.call("fail")).toEqual({ content: [textBlock("It broke (no disk)")], isError: true });
    await expect(server.text("echo", { n: "x" })).rejects.toThrow(/Invalid arguments.*at n/s);
    await expect(server.call("ecko")).rejects.toThrow('Did you mean "echo"?');
    await expect(server.call("constructor")).rejects.toThrow("There is no tool");
  });

  test("reports progress and sees cancellation", async () => {
    const stop = new AbortController();
    const seen = [];
    const onprogress = (progress) => seen.push(progress) && stop.abort();
    await expect(server.call("wait", {}, { signal: stop.signal, onprogress })).rejects.toThrow();
    expect(seen).toEqual([{ progress: 1, total: 2, message: "half" }]);
    await expect.poll(server.stderr).toMatch(/log at import\nwrite at import.*saw the cancel/s);
  });
});

test("answers what was piped in, however large, then cancels the rest and exits", async () => {
  const value = "é\u2028".repeat(6_000_000);
  const requests = [
    { method: "server/discover" },
    { method: "tools/call", params: { name: "wait" } },
    { method: "tools/call", params: { name: "echo", arguments: { value } } },
  ].map((request, id) => `${JSON.stringify({ jsonrpc: "2.0", id, ...request })}\r\n`);
  const child = spawn(process.execPath, args);
  child.stdin.end(`not json\n${requests.join("")}`);
  const [stdout, stderr, [code]] = await Promise.all([
    readAll(child.stdout),
    readAll(child.stderr),
    once(child, "exit"),
  ]);
  const [discover, echo, ...rest] = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(discover.error).toEqual({ code: -32601, message: "Method not found" });
  expect(echo.result.content[0].text === value).toBe(true);
  expect({ rest, code }).toEqual({ rest: [], code: 0 });
  expect(stderr).toContain("saw the cancel");
});

test("serves on any transport", async () => {
  const triple = defineTool({ description: "", input: z.object({ n: z.number() }), run: ({ n }) => n * 3 });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await createMcpServer("sums", { triple }).connect(far);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(near);
  expect((await client.callTool({ name: "triple", arguments: { n: 2 } })).content).toEqual([textBlock("6")]);
});
