// The spans that neither SDK makes, by OpenTelemetry's GenAI and MCP conventions. None holds content.
import { createHash } from "node:crypto";
import { basename } from "node:path";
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
  TraceFlags,
  trace,
} from "@opentelemetry/api";
import { version } from "../../package.json";
import { ToolhelmError } from "../core/errors.ts";
import type { RunResult } from "../core/events.ts";
import type { Totals } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import { promptTokens } from "../core/state.ts";
import { READ_RESULT, RUN_CODE, SEARCH_TOOLS } from "../host-tools/registry.ts";
import type { Outcome } from "../runtime/steps/outcomes.ts";
import type { Call } from "../runtime/steps/result.ts";
import type { Run } from "../runtime/steps/run.ts";
import { resolveTool } from "../runtime/steps/vet.ts";
import { CALL, type TracedCall } from "./mcp-spans.ts";

const RUN = createContextKey("toolhelm.run");
const HOST_TOOLS = [SEARCH_TOOLS.name, READ_RESULT.name, RUN_CODE.name];

const tracer = () => trace.getTracer("toolhelm", version);

/** Only the kind of failure is recorded, since a message may quote content. */
function fail(span: Span, type: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR });
}

/** Baggage is left behind: it would go on to the model's API and to every server. */
function below({ traceparent, tracestate }: JsonObject, base: Context): Context {
  if (typeof traceparent !== "string") return base;
  return propagation.extract(base, { traceparent, ...(typeof tracestate === "string" && { tracestate }) });
}

/** The active span, or else the one that the process was started under. */
function parent(): Context {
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

/** One start or resume of a run. Its figures leave out what was spent before, so that spans can be summed. */
export function inRun(run: Run, work: () => Promise<RunResult>): Promise<RunResult> {
  const agent = basename(run.parts.config.dir);
  const before = run.history.state.totals;
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.agent.name": agent,
    "gen_ai.conversation.id": run.id,
  };
  return inSpan(`invoke_agent ${agent}`, { attributes }, async (span) => {
    const result = await work();
    const { totals } = run.history.state;
    const since = (figure: (totals: Totals) => number) => figure(totals) - figure(before);
    span.setAttributes({
      "gen_ai.request.model": run.target.model,
      "gen_ai.usage.input_tokens": since(({ usage }) => promptTokens(usage)),
      "gen_ai.usage.output_tokens": since(({ usage }) => usage.output),
      "toolhelm.outcome": result.outcome,
      "toolhelm.limit": result.limit,
      "toolhelm.turns": since(({ turns }) => turns),
      "toolhelm.calls": since(({ calls }) => calls),
      "toolhelm.cost_usd": Number(since(({ costUsd }) => costUsd).toFixed(8)),
    });
    if (result.outcome !== "done" && result.outcome !== "paused") fail(span, result.outcome);
    return result;
  });
}

/** With no span above it, a step joins a trace named after the run, which every process works out alike. */
export function inStep<T>(run: Run, work: () => Promise<T>): Promise<T> {
  let under = parent();
  if (!trace.getSpanContext(under)) {
    const hex = createHash("sha256").update(run.id).digest("hex");
    const ids = { traceId: hex.slice(0, 32), spanId: hex.slice(32, 48) };
    under = trace.setSpanContext(under, { ...ids, traceFlags: TraceFlags.SAMPLED, isRemote: true });
  }
  return context.with(under.setValue(RUN, run), work);
}

/** A call that reaches a server has the MCP SDK's span. Any other gets one here. */
export async function inCall(run: Run, call: Call, work: () => Promise<Outcome>): Promise<Outcome> {
  const { history } = run;
  const own = { "gen_ai.tool.call.id": call.id, "gen_ai.conversation.id": run.id };
  const spanOf = (name: string | undefined, startTime: number, outcome: () => Promise<Outcome>) => {
    const attributes = { ...own, "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name };
    return inSpan(name ? `execute_tool ${name}` : "execute_tool", { attributes, startTime }, async (span) => {
      const ended = await outcome();
      span.setAttribute("toolhelm.call.status", ended.status);
      if (ended.status !== "ok" && ended.status !== "skipped")
        fail(span, ended.status === "error" ? "tool_error" : ended.status);
      return ended;
    });
  };
  const started = Date.now();
  if (!call.parent && HOST_TOOLS.includes(call.name)) return spanOf(call.name, started, work);

  const state: TracedCall = {
    sent: false,
    attributes: () => ({ ...own, "toolhelm.tool": history.conversation.records.get(call.id)?.intent?.tool }),
  };
  const outcome = await context.with(parent().setValue(CALL, state), work);
  if (state.sent) return outcome;
  // A name that is no tool's is text that the model made up.
  const tool = run.catalog && resolveTool(run, run.catalog, call.name);
  return spanOf(tool?.id, started, async () => outcome);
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
  const run = context.active().getValue(RUN) as Run | undefined;
  const cleanUrl: Middleware = (request, next) => {
    const span = trace.getActiveSpan();
    const { origin, pathname } = new URL(request.url);
    const path = run?.parts.redactor.clean(pathname) ?? pathname;
    // The SDK records the URL as it sends, so it is overwritten afterwards.
    return next(request).finally(() => {
      if (span !== outer && path !== pathname)
        span?.setAttributes({ "url.path": path, "url.full": origin + path });
    });
  };
  return { openTelemetry: { conversationId: runId }, middleware: [cleanUrl] };
}
