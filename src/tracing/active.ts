// The part of tracing that is always loaded.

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
