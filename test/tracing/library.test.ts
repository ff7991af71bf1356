import { trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { beforeEach, expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { Host } from "../../src/runtime/agent.ts";
import { agentWith, resultsIn } from "../support/agent.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { folder } from "../support/folder.ts";
import { scriptedHttp } from "../support/servers/index.ts";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

async function setUp() {
  const server = await scriptedHttp({ tools: { add: () => "3" } });
  const script = (body) => (body.messages.length > 1 && resultsIn(body).length ? "Done." : use("s__add"));
  return { server, ...(await agentWith(script, { mcpServers: { s: server.entry } })) };
}

test("runs side by side on one server each stay under their caller's span", async () => {
  const { agent, server } = await setUp();
  const job = () =>
    trace.getTracer("app").startActiveSpan("job", async (span) => ({ span, ...(await agent.run("Add.")) }));
  for (const { span, runId } of await Promise.all([job(), job()])) {
    const own = exporter
      .getFinishedSpans()
      .filter((s) => s.spanContext().traceId === span.spanContext().traceId);
    expect(own.map(({ attributes }) => attributes["gen_ai.operation.name"])).toEqual([
      "chat",
      "execute_tool",
      "chat",
      "invoke_agent",
    ]);
    for (const { attributes } of own) expect(attributes["gen_ai.conversation.id"]).toBe(runId);
  }
  expect(exporter.getFinishedSpans()).toHaveLength(8);
  const [session] = server.sessions;
  expect(JSON.stringify(exporter.getFinishedSpans().map((span) => span.attributes))).not.toContain(session);
});

test("a resumed run's span counts only its own part", async () => {
  const { agent } = await setUp();
  const first = await agent.run("Add.", { maxTurns: 1 });
  const second = await agent.resume(first.runId);
  const runs = exporter.getFinishedSpans().filter(({ name }) => name.startsWith("invoke_agent"));
  expect(runs.map(({ attributes }) => attributes)).toMatchObject([
    { "error.type": "limit", "toolhelm.limit": "turns", "toolhelm.calls": 1 },
    { "toolhelm.calls": 0, "toolhelm.cost_usd": expect.closeTo(second.costUsd - first.costUsd, 7) },
  ]);
});

test("steps that are run one at a time, as a worker runs them, share a trace", async () => {
  const server = await scriptedHttp({ tools: { add: () => "3" } });
  Object.assign(process.env, (await standIn([use("s__add")])).env);
  const host = new Host(
    loadConfig({ mcpServers: { s: server.entry }, permissions: { allow: ["s.*"] } }, { dir: folder() }),
  );
  const opened = (opening, work) =>
    host.within({ id: "by-steps" }, (session) => session.stepwise(opening, ({ steps }) => work(steps)));
  await opened({ message: "Add." }, (steps) => steps.generate());
  const { calls } = await opened({}, (steps) => steps.approve());
  await opened({}, (steps) => steps.call(calls[0].id));
  await host.close();
  const spans = exporter.getFinishedSpans();
  expect(spans.map(({ name }) => name)).toEqual(["anthropic.messages.create", "tools/call add"]);
  expect(spans[0].spanContext().traceId).toBe(spans[1].spanContext().traceId);
});

test("a summary's request sits under a compact span", async () => {
  const server = await scriptedHttp({ tools: { page: ({ n }) => `${n} ${"word ".repeat(1500)}` } });
  const script = (_, { index }) => (index < 3 ? use("s__page", { n: index }) : "Enough.");
  const { agent } = await agentWith(script, {
    mcpServers: { s: server.entry },
    context: { compactAtTokens: 6000 },
  });
  await agent.run("Read.");
  const spans = exporter.getFinishedSpans();
  const { spanId } = spans.find(({ name }) => name === "compact").spanContext();
  expect(spans.filter((span) => span.parentSpanContext?.spanId === spanId)).toMatchObject([
    { name: "anthropic.messages.create" },
  ]);
});
