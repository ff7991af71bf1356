// Exports spans as the OTEL_* variables ask. Only the command does this: a program registers its own provider.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../core/errors.ts";
import { hasProvider, traceWith } from "./active.ts";

/** How long a collector may hold up the exit. */
const FLUSH_SECONDS = 1.5;

let flush: (() => Promise<void>) | undefined;

/** An empty variable counts as unset, and letter case does not matter. */
function setting(name: string): string | undefined {
  return process.env[name]?.trim().toLowerCase() || undefined;
}

/** Trouble with tracing never stops a run: `warn` is told of the first. */
export function exportSpans(warn: (text: string) => void): void {
  let warned = false;
  const warnOnce = (text: string) => {
    if (!warned) warn(text);
    warned = true;
  };
  const onLoss = (error: unknown) => warnOnce(`Some spans were not exported: ${reasonOf(error)}`);
  const flushBy = (send: () => Promise<unknown>) => {
    flush = async () => {
      const late = `the collector did not take them within ${FLUSH_SECONDS} s. Check OTEL_EXPORTER_OTLP_ENDPOINT.`;
      await Promise.race([send().catch(onLoss), sleep(FLUSH_SECONDS * 1000).then(() => onLoss(late))]);
    };
  };
  if (hasProvider()) {
    // It was preloaded through NODE_OPTIONS, and our process.exit would cut its last batch off.
    flushBy(async () => (await import("./provider.ts")).flushRegistered());
    return;
  }

  const endpoint = setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") ?? setting("OTEL_EXPORTER_OTLP_ENDPOINT");
  const exporters = setting("OTEL_TRACES_EXPORTER") ?? (endpoint ? "otlp" : "none");
  if (exporters === "none" || setting("OTEL_SDK_DISABLED") === "true") return;
  const protocol = setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") ?? setting("OTEL_EXPORTER_OTLP_PROTOCOL");
  traceWith(async () => {
    try {
      flushBy((await import("./provider.ts")).registerProvider({ exporters, protocol, endpoint }, onLoss));
    } catch (error) {
      warnOnce(`${messageOf(error)} Going on without tracing.`);
    }
  });
}

/** Sends the spans that are waiting. Never rejects. */
export async function flushSpans(): Promise<void> {
  await flush?.();
}

/** A refused connection has a code and no message, and a provider's flush rejects with a list. */
function reasonOf(error: unknown): string {
  const [first] = [error].flat();
  return messageOf(first) || String(Object(first).code);
}
