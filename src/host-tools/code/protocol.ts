// What the host and the process that runs a script say to each other, and the limits that both know.

export const CODE_LIMITS = {
  memoryMb: 512,
  computeMs: 30_000,
  outputChars: 1_000_000,
  calls: 1000,
  argumentChars: 200_000_000,
};

export type ToRunner =
  | { type: "run"; code: string; computeMs: number }
  /** `json` is a result or `{error}`. JSON text crosses into QuickJS whole, NUL characters included. */
  | { type: "reply"; id: number; json: string }
  /** Ends the script with this error, which it cannot catch. */
  | { type: "stop"; text: string };

export type FromRunner =
  /** `json` is `[name, args]` for a call, `[name, {}, why]` for one that cannot be made, and `[id]` for a read. */
  | { type: "call" | "read"; id: number; json: string }
  /** A note is for the model, and is no part of the output. */
  | { type: "log" | "note"; text: string }
  /** `json` lists the long numbers that the script has made since it last said. */
  | { type: "computed"; json: string }
  /** The script has returned, but calls that it did not await are still open. */
  | { type: "returned" }
  | { type: "done"; text: string; isError: boolean };

export function tooSlow(computeMs: number): string {
  return `The script computed for more than ${computeMs / 1000} s (waiting for calls does not count). Look for an endless loop, or use a Map in place of nested loops.`;
}
