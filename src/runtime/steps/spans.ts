// The spans of a run, its steps and its calls, by OpenTelemetry's GenAI conventions. None holds content.

import { basename } from "node:path";
import { context, TraceFlags, trace } from "@opentelemetry/api";
import type { RunResult } from "../../core/events.ts";
import type { Totals } from "../../core/facts.ts";
import type { Outcome } from "../../core/outcomes.ts";
import { promptTokens } from "../../core/state.ts";
import { hostToolNamed } from "../../host-tools/registry.ts";
import { sha256 } from "../../platform/sha256.ts";
import { CALL, type TracedCall } from "../../tracing/mcp-spans.ts";
import { fail, inSpan, parent, REDACT } from "../../tracing/spans.ts";
import type { Call } from "./result.ts";
import type { Run } from "./run.ts";
import { resolveTool } from "./vet.ts";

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
    const hex = sha256(run.id);
    const ids = { traceId: hex.slice(0, 32), spanId: hex.slice(32, 48) };
    under = trace.setSpanContext(under, { ...ids, traceFlags: TraceFlags.SAMPLED, isRemote: true });
  }
  return context.with(
    under.setValue(REDACT, (text: string) => run.parts.redactor.clean(text)),
    work,
  );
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
  if (!call.parent && hostToolNamed(call.name)) return spanOf(call.name, started, work);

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

export function inCompaction<T>(work: () => Promise<T>): Promise<T> {
  return inSpan("compact", {}, work);
}
