// The spans that neither SDK makes, by OpenTelemetry's GenAI and MCP conventions. None holds content.
import type { Middleware } from "@anthropic-ai/sdk/core/middleware";
import {
  type Context,
  context,
  createContextKey,
  propagation,
  type Span,
  SpanKind,
  type SpanOptions,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { version } from "../../package.json";
import { ToolhelmError } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";

/** Holds the function that takes the run's secrets out of a text. */
export const REDACT = createContextKey("toolhelm.redact");

const tracer = () => trace.getTracer("toolhelm", version);

/** Only the kind of failure is recorded, since a message may quote content. */
export function fail(span: Span, type: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR });
}

/** Baggage is left behind: it would go on to the model's API and to every server. */
function below({ traceparent, tracestate }: JsonObject, base: Context): Context {
  if (typeof traceparent !== "string") return base;
  return propagation.extract(base, { traceparent, ...(typeof tracestate === "string" && { tracestate }) });
}

/** The active span, or else the one that the process was started under. */
export function parent(): Context {
  const active = context.active();
  const { TRACEPARENT: traceparent, TRACESTATE: tracestate } = process.env;
  return trace.getSpanContext(active) ? active : below({ traceparent, tracestate }, active);
}

export function inSpan<T>(
  name: string,
  options: SpanOptions,
  work: (span: Span) => Promise<T>,
  under = parent(),
): Promise<T> {
  return tracer().startActiveSpan(name, options, under, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      fail(span, error instanceof ToolhelmError ? error.code : "_OTHER");
      throw error;
    } finally {
      span.end();
    }
  });
}

/** A call that we serve, under the span that its caller names in `_meta`. The SDK's server makes none. */
export function inServedCall<T>(tool: string, meta: JsonObject, work: () => Promise<T>): Promise<T> {
  const attributes = {
    "mcp.method.name": "tools/call",
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": tool,
  };
  return inSpan(`tools/call ${tool}`, { kind: SpanKind.SERVER, attributes }, work, below(meta, parent()));
}

/** Request options that tie the Anthropic SDK's span to its run, and keep a gateway's key out of its URL. */
export function modelOptions(runId: string) {
  const outer = trace.getActiveSpan();
  const redact = context.active().getValue(REDACT) as ((text: string) => string) | undefined;
  const cleanUrl: Middleware = (request, next) => {
    const span = trace.getActiveSpan();
    const { origin, pathname } = new URL(request.url);
    const path = redact?.(pathname) ?? pathname;
    // The SDK records the URL as it sends, so it is overwritten afterwards.
    return next(request).finally(() => {
      if (span !== outer && path !== pathname)
        span?.setAttributes({ "url.path": path, "url.full": origin + path });
    });
  };
  return { openTelemetry: { conversationId: runId }, middleware: [cleanUrl] };
}
