// How the command ends: exit codes, signals, and errors.
import { closeSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { type ErrorCode, messageOf, ToolhelmError } from "../core/errors.ts";
import type { RunResult } from "../core/events.ts";
import { flushSpans } from "../tracing/exporting.ts";
import { printJson, say } from "./print.ts";

const BY_OUTCOME = {
  done: 0,
  failed: 1,
  unauthorized: 2,
  unavailable: 3,
  limit: 4,
  paused: 5,
  refused: 6,
  incomplete: 6,
} satisfies Record<Exclude<RunResult["outcome"], "interrupted">, number>;

const BY_ERROR: Record<ErrorCode, number> = {
  storage: 1,
  busy: 1,
  usage: 2,
  config: 2,
  credentials: 2,
  servers: 3,
};

const interrupt = new AbortController();
let interruptCode = 130;
let lostOutput: Error | undefined;

export function exitCodeOf(outcome: RunResult["outcome"]): number {
  return outcome === "interrupted" ? interruptCode : BY_OUTCOME[outcome];
}

/** The terminal has gone, which is not a wish to stop work that runs elsewhere. */
export const hasHungUp = () => interruptCode === 128 + constants.signals.SIGHUP;

/** The first signal asks the command to wind up. A second ends it at once; exit hooks still kill its servers. */
export function watchSignals(): AbortSignal {
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
    process.on(name, () => {
      interruptCode = 128 + constants.signals[name];
      if (interrupt.signal.aborted) process.exit(interruptCode);
      interrupt.abort();
    });
  }
  return interrupt.signal;
}

/** A reader that has gone, such as `head`, is no reason to drop a run halfway. */
export function watchOutput(): void {
  const terminals = [0, 1, 2].filter(isatty);
  // Node aborts if it cannot reset a terminal that has gone, but passes over one that is closed.
  process.on("exit", () => {
    for (const fd of terminals) if (!isatty(fd)) closeSync(fd);
  });
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") lostOutput ??= error;
  });
}

export function reportError(error: unknown, json: boolean): number {
  const interrupted = interrupt.signal.aborted && error === interrupt.signal.reason;
  const known = error instanceof ToolhelmError ? error : undefined;
  const exitCode = interrupted ? interruptCode : known ? BY_ERROR[known.code] : 1;
  const reason = interrupted ? "Interrupted." : messageOf(error);
  if (known || interrupted) say(reason, "red");
  else say(`toolhelm failed unexpectedly:\n${error instanceof Error ? error.stack : reason}`, "red");
  if (json)
    printJson({ outcome: interrupted ? "interrupted" : "error", code: known?.code, reason, exitCode });
  return exitCode;
}

/** Exits once all spans and output are out, whatever sockets are still open. */
export async function exit(code: number): Promise<never> {
  await flushSpans();
  const flushed = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write("", resolve));
  await Promise.all([flushed(process.stdout), flushed(process.stderr)]);
  if (!lostOutput) process.exit(code);
  say(`The output could not be written: ${lostOutput.message}`, "red");
  process.exit(code || 1);
}
