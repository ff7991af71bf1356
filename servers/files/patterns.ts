// Patterns from a model, which may take for ever to match.
import { createContext, Script } from "node:vm";

const LIMIT_MS = 2000;
let timed: { script: Script; context: { work?: () => unknown } } | undefined;

export class SlowPattern extends Error {}

/** Runs `work` under vm's timeout, which can stop a regular expression midway. */
export function inTime<T>(work: () => T): T {
  timed ??= { script: new Script("work()"), context: createContext() };
  timed.context.work = work;
  try {
    return timed.script.runInContext(timed.context, { timeout: LIMIT_MS });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new SlowPattern(
      "The pattern takes too long to match. Simplify it: avoid nested repeats like (a+)+.",
    );
  }
}

/** A glob with no slash is tried on the name, one with a slash on each of the given paths. */
export async function globTest(glob: string | undefined): Promise<(...paths: string[]) => boolean> {
  if (!glob) return () => true;
  const { default: picomatch } = await import("picomatch");
  const matches = inTime(() => picomatch(glob, { dot: true, nocase: true, basename: !glob.includes("/") }));
  return (...paths) => inTime(() => paths.some((path) => matches(path)));
}
