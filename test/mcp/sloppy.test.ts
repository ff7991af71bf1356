// Servers whose JSON-RPC is not quite right, on each way that a reply can travel.
import { describe, expect, test, vi } from "vitest";
import { agentWith } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { scripted } from "../support/servers/index.ts";
import { names, overHttp, overStdio, textOf } from "./support.ts";

const replying = (type, frame) =>
  overHttp({
    tools: { echo: () => "" },
    gate: (_request, response, message) =>
      message?.method === "tools/call" &&
      response
        .writeHead(200, { "content-type": type })
        .end(frame(`{"jsonrpc":"2.0","id":${message.id},${message.params.arguments.rest}}`)),
  });

describe.each([
  [
    "stdio",
    () =>
      overStdio({
        tools: {
          echo: ({ rest }, { id, never }) => {
            console.log(`{"jsonrpc":"2.0","id":${id},${rest}}`);
            return never;
          },
        },
      }),
  ],
  ["a JSON body", () => replying("application/json", (text) => text)],
  ["an event stream", () => replying("text/event-stream", (text) => `id: 1\r\ndata: ${text}\r\n\r\n`)],
])("%s", (_, start) => {
  test("no reply is lost to an odd envelope", async () => {
    const { server } = await start();
    const echo = (rest) => server.call("echo", { rest });
    const content = '"content":[{"type":"text","text":"\\"NaN"}]';
    for (const rest of [`},"error":null`, `},"took":3`, `,"_meta":null}`]) {
      expect(textOf(await echo(`"result":{${content}${rest}`))).toBe('"NaN');
    }
    const python = await echo(`"result":{${content},"structuredContent":[NaN,-Infinity]}`);
    expect([textOf(python), python.result.structuredContent]).toEqual(['"NaN', ["NaN", "-Infinity"]]);
    const deep = `{"code":1,"message":"boom","data":${"[".repeat(20_000)}${"]".repeat(20_000)}}`;
    for (const error of ['"boom"', deep]) {
      expect(await echo(`"error":${error}`)).toMatchObject({
        kind: "rejected",
        message: expect.stringContaining("boom"),
      });
    }
    expect((await echo('"result":null')).message).toMatch(/neither a result nor an error/);
  });
});

describe("an error with no id", () => {
  const refusal = { kind: "rejected", message: expect.stringContaining("Quota used up") };
  const tools = {
    refuse: ({ envelope }, { send, never }) => {
      send({ jsonrpc: "2.0", ...envelope, error: { code: -32600, message: "Quota used up" } });
      return never;
    },
    slow: (_, { sleep }) => sleep(200, "done"),
    hang: (_, { never }) => never,
  };
  const inJson = () =>
    overHttp({
      tools,
      gate: (_request, response, message) =>
        message?.params?.name === "refuse" &&
        tools.refuse(message.params.arguments, {
          send: (reply) =>
            response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply)),
          never: true,
        }),
    });

  test.each([
    ["stdio", () => overStdio({ tools })],
    ["an event stream", () => overHttp({ tools })],
    ["a JSON body", inJson],
  ])("on %s reaches the call that it answers, and no other", async (_, start) => {
    const { server } = await start();
    for (const envelope of [{ id: null }, {}]) {
      expect(await server.call("refuse", { envelope })).toMatchObject(refusal);
      const [slow, refused] = await Promise.all([
        server.call("slow", {}),
        server.call("refuse", { envelope }),
      ]);
      expect([textOf(slow), refused]).toMatchObject(["done", refusal]);
    }
  });

  test("that answers a notification fails no request", async () => {
    const start = () =>
      void process.stdin.on("data", (chunk) => {
        if (chunk.includes("notifications/"))
          console.log('{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"What?"}}');
      });
    const { server } = overStdio({ start, tools });
    const stop = new AbortController();
    await server.list();
    await Promise.all([
      server.call("hang", {}, { signal: stop.signal }),
      server.call("slow", {}).then(() => stop.abort()),
    ]);
    expect(textOf(await server.call("slow", {}))).toBe("done");
  });

  test("that could answer either of two calls is quoted when they time out", async () => {
    const { server } = overStdio({ tools }, { timeoutSeconds: 1 });
    const [, refused] = await Promise.all([server.call("hang", {}), server.call("refuse", {})]);
    expect(refused).toMatchObject({
      kind: "unknown",
      message: expect.stringMatching(/timed out.*Quota used up/),
    });
  });
});

describe("a flood of progress", () => {
  const flood = ({ count }, { progress }) => {
    for (let n = 1; n <= count; n++) progress(n, { message: "x".repeat(2000) });
    return "done";
  };

  test("is thinned, and its last step arrives", async () => {
    const onProgress = vi.fn();
    await overStdio({ tools: { flood } }).server.call("flood", { count: 20_000 }, { onProgress });
    expect(onProgress.mock.calls.length).toBeLessThan(1000);
    expect(onProgress.mock.lastCall[0]).toEqual({ progress: 20_000, message: `${"x".repeat(999)}…` });
  });

  const script = [Array.from({ length: 40 }, (_, n) => use("s__flood", { count: 100, n })), "Done."];
  const counts = (events) =>
    ["progress", "result", "end"].map((name) => events.filter(({ type }) => type === name).length);

  test("does not pile up behind a slow reader of the stream, which loses no other event", async () => {
    const { agent, of } = await agentWith(script, {
      mcpServers: { s: scripted({ tools: { flood } }).entry },
    });
    const events = [];
    for await (const event of agent.stream("go")) {
      if (events.push(event) === 1) await vi.waitFor(() => expect(of("end")).toHaveLength(1), 30_000);
    }
    expect(counts(events)).toEqual([expect.toSatisfy((count) => count <= 1000), 40, 1]);
  });

  test("or of --events", async () => {
    const api = await standIn(script);
    const { start } = project({ mcpServers: { s: scripted({ tools: { flood } }).entry } }, { api });
    const { child, done } = start(["run", "go", "--allow", "s.*", "--events"]);
    child.stdout.pause();
    await vi.waitFor(() => expect(api.requests).toHaveLength(2), 30_000);
    child.stdout.resume();
    const events = (await done).stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(counts(events)).toEqual([expect.toSatisfy((count) => count <= 1000), 40, 1]);
  });
});

test("a status line in another script is read, and a web page is named as the wrong address", async () => {
  const { server } = await overHttp({
    tools: { ping: () => "pong" },
    gate(_request, response, message) {
      response.statusMessage = Buffer.from("成功").toString("latin1");
      return (
        message?.params?.name === "page" &&
        response.writeHead(200, { "content-type": "text/html" }).end("<p>")
      );
    },
  });
  expect(textOf(await server.call("ping", {}))).toBe("pong");
  expect((await server.call("page", {})).message).toMatch(/text\/html\. Check that the url/);
});

test("a newer HTTP server that missed the probe, and refuses the older handshake's headers, is reached", async () => {
  let probes = 0;
  const gate = (_request, response, message) => {
    if (message?.method === "server/discover") return ++probes === 1;
    const refusal = { jsonrpc: "2.0", id: message?.id, error: { code: -32020, message: "Missing header" } };
    return message?.method === "initialize" && response.writeHead(400).end(JSON.stringify(refusal));
  };
  const { server } = await overHttp({ era: "modern", gate }, { startSeconds: 4 });
  expect(await server.list()).toMatchObject({ protocol: "2026-07-28" });
});

test("progress counts when its total and message are null", async () => {
  const work = (_, { progress, sleep }) => {
    progress(1, { total: null, message: null });
    return sleep(20, "done");
  };
  const onProgress = vi.fn();
  await (await overHttp({ tools: { work } })).server.call("work", {}, { onProgress });
  expect(onProgress.mock.calls).toEqual([[{ progress: 1 }]]);
});

test("prompts that are never listed do not hold up the tools", async () => {
  const { server } = await overHttp(
    {
      capabilities: { tools: {}, prompts: {} },
      tools: { ping: () => "pong" },
      methods: { "prompts/list": (_, { never }) => never },
    },
    { startSeconds: 600 },
  );
  const listing = await server.list();
  expect(names(listing)).toEqual(["ping"]);
  expect(listing.warnings).toEqual(["Its prompts could not be listed: no answer came within 3 s."]);
});

test("a tool that is nested too deeply to walk costs a run only that tool", async () => {
  const list = (_, { id, never }) => {
    const deep = `{"name":"deep","outputSchema":${"[".repeat(50_000)}${"]".repeat(50_000)}}`;
    console.log(`{"jsonrpc":"2.0","id":${id},"result":{"tools":[${deep},{"name":"ping"}]}}`);
    return never;
  };
  const { entry } = scripted({ tools: { ping: () => "pong" }, methods: { "tools/list": list } });
  const api = await standIn([use("s__ping", {}), "done"]);
  const { code, stderr } = await project({ mcpServers: { s: entry } }, { api }).cli(
    "run",
    "go",
    "--allow",
    "s.*",
  );
  expect(stderr).toMatch(/"deep" is left out: its definition is nested too deeply.*✓ s\.ping/s);
  expect(code).toBe(0);
});
