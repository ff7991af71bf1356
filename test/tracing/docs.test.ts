import { mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { blocks, installed, shell } from "../serve/examples.ts";
import { standIn, use } from "../support/api/vitest.ts";
import { project } from "../support/cli.ts";
import { collector } from "./collector.ts";

const CONFIG = { mcpServers: { files: { builtin: "files", args: ["."], trust: true } } };

async function setUp(env, files = {}) {
  const api = await standIn([use("files__list"), "A config."]);
  const where = project(CONFIG, { api, env: { ...installed(), ...env }, files });
  mkdirSync(join(where.dir, "node_modules"));
  symlinkSync(resolve("."), join(where.dir, "node_modules/toolhelm"));
  symlinkSync(resolve("node_modules/@opentelemetry"), join(where.dir, "node_modules/@opentelemetry"));
  return where;
}

test("the command gives the trace that is shown", async () => {
  const otlp = await collector();
  const script = blocks("tracing", "sh")[1].replace(
    "http://localhost:4318",
    otlp.env.OTEL_EXPORTER_OTLP_ENDPOINT,
  );
  await shell(await setUp({ OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" }), script).done;
  expect(otlp.tree()).toEqual(blocks("tracing", "text")[0].replace(" notes", "").trim().split("\n"));
});

test("the program's own provider gets the spans", async () => {
  const { seen, done } = shell(await setUp({}, { "app.mjs": blocks("tracing", "js")[0] }), "node app.mjs");
  expect(await done).toEqual([0, null]);
  expect(seen.output).toMatch(/name: 'tools\/call list'.*name: 'invoke_agent /s);
});

test("a preloaded provider is used and flushed", async () => {
  const otlp = await collector();
  const preload = `const sdk = require("@opentelemetry/sdk-trace-node");
    const { OTLPTraceExporter } = require("@opentelemetry/exporter-trace-otlp-http");
    new sdk.NodeTracerProvider({ spanProcessors: [new sdk.BatchSpanProcessor(new OTLPTraceExporter())] }).register();`;
  const where = await setUp({ ...otlp.env, NODE_OPTIONS: "--require ./otel.cjs" }, { "otel.cjs": preload });
  await where.cli("run", "Go.");
  expect(otlp.tree()).toHaveLength(4);
  expect(otlp.named("invoke_agent").resource["service.name"]).toMatch(/^unknown_service/);
});
