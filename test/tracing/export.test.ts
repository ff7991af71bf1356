import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer } from "node:http2";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../serve/support.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { BIN, project } from "../support/cli.ts";
import { folder } from "../support/folder.ts";
import { listen, scripted } from "../support/servers/index.ts";
import { collector } from "./collector.ts";

const [TRACE, PARENT] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"];
const CHAT = "anthropic.messages.create";

const run = async (env) => project({}, { api: await standIn(["Done."]), env }).cli("run", "Go.");

test("a run is one trace under TRACEPARENT, with one span for each request and call, and no content", async () => {
  const otlp = await collector();
  const server = scripted({
    capabilities: { tools: {}, resources: {} },
    methods: { "resources/read": () => ({ contents: [{ uri: "a:b", text: "PRIVATE" }] }) },
    tools: {
      add: (_, { progress }) => {
        progress(1);
        return "PRIVATE";
      },
      reject: (_, { fail }) => fail(-32602, "PRIVATE message"),
      fail: () => ({ content: [{ type: "text", text: "PRIVATE" }], isError: true }),
      wipe: () => "never",
    },
  });
  const add = use("s__add", { text: "PRIVATE" });
  const api = await standIn([
    { status: 529, message: "PRIVATE", headers: { "retry-after-ms": "1" } },
    [add, use("s__reject"), use("s__fail"), use("s__wipe"), use("s__read_resource", { uri: "a:PRIVATE" })],
    [use("run_code", { code: 'await call("s.add", {}); throw "PRIVATE"' }), use("PRIVATE_name")],
    "PRIVATE answer",
  ]);
  const config = {
    baseURL: `${api.url}/\${GATEWAY_KEY}`,
    system: "PRIVATE",
    mcpServers: { s: server.entry },
    permissions: { allow: ["s.*"], deny: ["s.wipe"] },
  };
  const env = { ...otlp.env, TRACEPARENT: `00-${TRACE}-${PARENT}-01`, GATEWAY_KEY: "PRIVATE-8f3a9c01d2e4" };
  const where = project(config, { env });
  const { json, stderr } = await where.cli("run", "PRIVATE task", "--json");
  expect(json.outcome, stderr).toBe("incomplete");

  expect(otlp.tree().sort()).toEqual(
    [
      "invoke_agent",
      ...Array(4).fill(`  ${CHAT}`),
      ...["add", "reject", "fail"].map((name) => `  tools/call ${name}`),
      "  resources/read",
      "  execute_tool run_code",
      "    tools/call add",
      "  execute_tool s.wipe",
      "  execute_tool",
    ].sort(),
  );
  expect(otlp.posts.map(({ body }) => body).join()).not.toMatch(/PRIVATE/i);
  for (const { traceId, attributes } of otlp.spans())
    expect([traceId, attributes["gen_ai.conversation.id"]]).toEqual([TRACE, json.runId]);
  expect(otlp.named("invoke_agent")).toMatchObject({
    parentSpanId: PARENT,
    resource: { "service.name": "toolhelm" },
    attributes: { "toolhelm.cost_usd": json.costUsd, "gen_ai.usage.output_tokens": json.usage.output },
  });
  const sent = otlp.named("tools/call add");
  expect(sent).toMatchObject({
    scope: "@modelcontextprotocol/client",
    attributes: { "gen_ai.tool.call.id": add.id, "toolhelm.tool": "s.add" },
  });
  expect(server.calls()[0]._meta.traceparent).toBe(`00-${TRACE}-${sent.spanId}-01`);
  const failures = ["tools/call reject", "tools/call fail", "execute_tool s.wipe", "execute_tool run_code"];
  expect(failures.map((name) => otlp.named(name).attributes["error.type"])).toEqual([
    "-32602",
    "tool_error",
    "denied",
    "tool_error",
  ]);
});

test("a served agent's spans join its caller's trace", async () => {
  const otlp = await collector();
  const api = await standIn([use("other__run", { task: "Go." }), "Inner.", "Outer."]);
  const env = { ...api.env, ...otlp.env, OTEL_SERVICE_NAME: "other" };
  const other = { command: process.execPath, args: [BIN, "serve", "-c", "other.json"], env };
  const config = { mcpServers: { other }, permissions: { allow: ["other.run"] } };
  await project(config, { api, env: otlp.env, files: { "other.json": {} } }).cli("run", "Go.");
  expect(otlp.tree()).toEqual([
    "invoke_agent",
    `  ${CHAT}`,
    "  tools/call run",
    "    tools/call run",
    "      invoke_agent",
    `        ${CHAT}`,
    `  ${CHAT}`,
  ]);
  expect(otlp.spans().filter(({ resource }) => resource["service.name"] === "other")).toHaveLength(3);
});

test("Ctrl-C still sends the spans", async () => {
  const otlp = await collector();
  const server = scripted({ tools: { hang: (_, { never }) => never } });
  const config = { mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } };
  const where = project(config, { api: await standIn([use("s__hang")]), env: otlp.env });
  const { child, done } = where.start(["run", "Go."]);
  await until(() => expect(server.calls()).toHaveLength(1));
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect(otlp.tree()).toEqual(["invoke_agent", `  ${CHAT}`, "  tools/call hang"]);
  expect(otlp.named("invoke_agent").attributes["error.type"]).toBe("interrupted");
});

test("a crash sends the spans that it cut off", async () => {
  const otlp = await collector();
  const api = await standIn([{ content: "Some words.", fault: "stall" }]);
  const files = { "crash.cjs": 'process.on("SIGUSR2", () => { throw new Error("A bug."); });' };
  const env = { ...otlp.env, NODE_OPTIONS: "--require ./crash.cjs" };
  const { child, done } = project({}, { api, env, files }).start(["run", "Go."]);
  await until(() => expect(api.requests).toHaveLength(1));
  child.kill("SIGUSR2");
  expect((await done).code).toBe(1);
  expect(otlp.spans().map(({ attributes }) => attributes["error.type"])).toEqual([
    "process_exit",
    "process_exit",
  ]);
});

test("protobuf is the default, and gRPC works", async () => {
  const otlp = await collector();
  const received = [];
  const grpc = createServer().on("stream", async (stream, headers) => {
    received.push([headers[":path"], String(await buffer(stream.iterator({ destroyOnReturn: false })))]);
    stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": 0 })).end(Buffer.alloc(5));
  });
  await once(grpc.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void grpc.close());
  const results = await Promise.all([
    run({ ...otlp.env, OTEL_EXPORTER_OTLP_PROTOCOL: "", OTEL_EXPORTER_OTLP_HEADERS: "x-team=blue" }),
    run({
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `http://127.0.0.1:${grpc.address().port}`,
      OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "GRPC",
    }),
  ]);
  for (const { stderr } of results) expect(stderr).toMatch(/^done .*\n$/);
  const headers = { "content-type": "application/x-protobuf", "x-team": "blue" };
  expect(otlp.posts).toMatchObject([{ path: "/v1/traces", headers }]);
  expect(String(otlp.posts[0].body)).toContain("invoke_agent");
  expect(received).toEqual([[expect.stringMatching(/TraceService\/Export$/), expect.stringContaining(CHAT)]]);
});

test("a silent collector, a refusing one or a mistaken setting costs a warning and not the run", async () => {
  const [silent, refusing] = [await listen(() => {}), await listen((_, out) => out.writeHead(401).end())];
  const cases = [
    // Were the exit to wait for this timeout, the test would run out of time first.
    [
      silent.origin,
      { OTEL_EXPORTER_OTLP_TIMEOUT: "600000", OTEL_BSP_EXPORT_TIMEOUT: "600000" },
      /within 1.5 s/,
    ],
    [refusing.origin, {}, /not exported: Unauthorized/],
    [refusing.origin, { OTEL_EXPORTER_OTLP_PROTOCOL: "thrift" }, /"thrift" is not one of/],
    [refusing.origin.replace("http://", ""), {}, /must be a URL/],
  ] as const;
  await Promise.all(
    cases.map(async ([endpoint, env, warning]) => {
      const result = await run({ OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, ...env });
      expect(result).toMatchObject({ code: 0, stdout: "Done.\n", stderr: expect.stringMatching(warning) });
    }),
  );
});

test("without the SDK installed, it says what to install when asked to trace, and only then", async () => {
  const install = folder();
  for (const name of ["dist", "config", "package.json"])
    cpSync(name, join(install, name), { recursive: true });
  const { env: tracing } = await collector();
  const where = project({}, { api: await standIn(() => "Done.") });
  const [asked, ...off] = await Promise.all(
    [
      tracing,
      {},
      { ...tracing, OTEL_SDK_DISABLED: "True" },
      { ...tracing, OTEL_TRACES_EXPORTER: "none" },
    ].map((env) => {
      const options = { cwd: where.dir, env: { ...where.env, NODE_PATH: "", ...env } };
      const child = spawn(process.execPath, [join(install, "dist/bin.cjs"), "run", "Go."], options);
      child.stdin.end();
      return text(child.stderr);
    }),
  );
  expect(asked).toMatch(/npm install @opentelemetry\/sdk-trace-node@2 .*otlp-http.*without tracing\.\ndone /);
  for (const stderr of off) expect(stderr).toMatch(/^done .*\n$/);
});
