// The part of tracing that is always loaded. While tracing is off, each function here only does the work given.
import type { Steps } from "../core/loop.ts";
import type { Run } from "../runtime/steps/run.ts";

type Spans = typeof import("./spans.ts");

/** Every copy of OpenTelemetry's API registers here, so there is no need to load one to ask. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

let register: (() => Promise<void>) | undefined;
let loading: Promise<Spans> | undefined;

export function hasProvider(): boolean {
  return Reflect.get(globalThis, REGISTRY)?.trace !== undefined;
}

/** Turns tracing on. `registerProvider` is called just before the first span, so other commands never pay for it. */
export function traceWith(registerProvider: () => Promise<void>): void {
  register = registerProvider;
}

export function isTracing(): boolean {
  return register !== undefined || hasProvider();
}

/** Undefined while tracing is off. */
export function spans(): Promise<Spans> | undefined {
  if (!isTracing()) return undefined;
  loading ??= Promise.resolve(register?.()).then(() => import("./spans.ts"));
  return loading;
}

/** Does `work`. If tracing is on, `wrap` does it instead, inside a span. */
export function traced<T>(work: () => Promise<T>, wrap: (spans: Spans) => Promise<T>): Promise<T> {
  return spans()?.then(wrap) ?? work();
}

/** Puts each step in its run's trace, also where a step is run by itself, in a process that did not start the run. */
export function tracedSteps(run: Run, steps: Steps): Steps {
  if (!isTracing()) return steps;
  const step = <T>(work: () => Promise<T>) => traced(work, ({ inStep }) => inStep(run, work));
  return {
    ask: () => step(steps.ask),
    approve: () => step(steps.approve),
    call: (id) => step(() => steps.call(id)),
    answer: () => step(steps.answer),
    compact: () => step(() => traced(steps.compact, ({ inSpan }) => inSpan("compact", {}, steps.compact))),
  };
}
