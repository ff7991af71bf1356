// Narrows the MCP client's own spans to the requests of a call, and keeps content out of them.
import { type Attributes, context, createContextKey, trace } from "@opentelemetry/api";
import type { JsonObject } from "../core/json.ts";

/** Holds the TracedCall that is being made. */
export const CALL = createContextKey("toolhelm.call");

export interface TracedCall {
  /** Whether the SDK has made a span for the call. */
  sent: boolean;
  attributes(): Attributes;
}

interface Scope {
  run<T>(work: () => T): T;
  end(outcome: { type: string; error?: { code?: unknown } }): void;
}

/** As much of the SDK's hook as is used. */
export interface Instrumentation {
  send(operation: { method: string; params?: JsonObject; sessionId?: string }): Scope | undefined;
}

/**
 * Left alone, the SDK records a server's error messages, resource URIs and session ids. It also starts a trace
 * for each handshake, listing and progress note of a server that many runs share.
 */
export function callsOnly(sdk: Instrumentation): Instrumentation {
  return {
    send(operation) {
      if (!/^(tools\/call|resources\/.*)$/.test(operation.method)) return undefined;
      const scope = sdk.send({
        ...operation,
        params: { name: operation.params?.name },
        sessionId: undefined,
      });
      if (!scope) return undefined;
      const call = context.active().getValue(CALL) as TracedCall | undefined;
      if (call) {
        call.sent = true;
        scope.run(() => trace.getActiveSpan()?.setAttributes(call.attributes()));
      }
      return {
        run: (work) => scope.run(work),
        end: ({ error, ...outcome }) => scope.end({ ...outcome, error: error && { code: error.code } }),
      };
    },
  };
}
