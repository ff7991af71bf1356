// Sets up OpenTelemetry's SDK, which is installed only by those who trace.
import { createRequire } from "node:module";
import { type ProxyTracerProvider, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Span, SpanExporter, SpanProcessor } from "@opentelemetry/sdk-trace-node";
import { version } from "../../package.json";
import { ToolhelmError } from "../core/errors.ts";
import { resolveOptional } from "../platform/optional.ts";

const SDK = "@opentelemetry/sdk-trace-node";
const RESOURCES = "@opentelemetry/resources";
const EXPORTERS = new Map([
  ["http/protobuf", "@opentelemetry/exporter-trace-otlp-proto"],
  ["http/json", "@opentelemetry/exporter-trace-otlp-http"],
  ["grpc", "@opentelemetry/exporter-trace-otlp-grpc"],
]);

interface Settings {
  exporters: string;
  protocol: string | undefined;
  endpoint: string | undefined;
}

/** Gives the function that sends the last spans. The SDK reads the other OTEL_* variables itself. */
export function registerProvider(settings: Settings, onLoss: (error: unknown) => void): () => Promise<void> {
  const exporterPackage = exporterFor(settings);
  // Later lines of these packages need Node 22.
  const install = `${SDK}@2 ${RESOURCES}@2 ${exporterPackage}@0.223`;
  const load = (name: string) => createRequire(import.meta.url)(resolveOptional(name, "Tracing", install));
  const sdk: typeof import("@opentelemetry/sdk-trace-node") = load(SDK);
  const resources: typeof import("@opentelemetry/resources") = load(RESOURCES);
  const otlp: SpanExporter = new (load(exporterPackage).OTLPTraceExporter)();

  const exporter: SpanExporter = {
    export: (spans, done) =>
      otlp.export(spans, (result) => {
        if (result.error) onLoss(result.error);
        done(result);
      }),
    shutdown: () => otlp.shutdown(),
  };
  const open = new Set<Span>();
  const tracker: SpanProcessor = {
    onStart: (span) => open.add(span),
    onEnd: (span) => open.delete(span as Span),
    forceFlush: async () => {},
    shutdown: async () => {},
  };
  const provider = new sdk.NodeTracerProvider({
    // The process detector is left out: it records the command line, which holds the task.
    resource: resources
      .defaultResource()
      .merge(resources.resourceFromAttributes({ "service.name": "toolhelm", "service.version": version }))
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    spanProcessors: [tracker, new sdk.BatchSpanProcessor(exporter)],
  });
  provider.register();
  return () => {
    // After a crash, the spans that were cut off are the ones that matter most.
    for (const span of open)
      span.setAttribute("error.type", "process_exit").setStatus({ code: SpanStatusCode.ERROR }).end();
    return provider.shutdown();
  };
}

export async function flushRegistered(): Promise<void> {
  const provider = (trace.getTracerProvider() as Partial<ProxyTracerProvider>).getDelegate?.();
  await (provider as { forceFlush?: () => Promise<void> } | undefined)?.forceFlush?.();
}

function exporterFor({ exporters, protocol = "http/protobuf", endpoint }: Settings): string {
  const mistake = (text: string) => new ToolhelmError("config", text);
  if (!exporters.split(",").some((name) => name.trim() === "otlp"))
    throw mistake(`OTEL_TRACES_EXPORTER is "${exporters}", and toolhelm has only otlp.`);
  const name = EXPORTERS.get(protocol);
  if (!name)
    throw mistake(`The OTLP protocol "${protocol}" is not one of ${[...EXPORTERS.keys()].join(", ")}.`);
  // Given an address that it cannot read, an exporter would quietly use its default.
  if (endpoint && protocol !== "grpc" && !/^https?:$/.test(URL.parse(endpoint)?.protocol ?? ""))
    throw mistake("The OTLP endpoint must be a URL that starts with http:// or https://.");
  return name;
}
