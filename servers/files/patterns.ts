// Patterns from a model, which may take for ever to match.
import { relative } from "node:path";
import { createContext, Script } from "node:vm";
import { shown } from "./scope.ts";
import type { Entry } from "./walk.ts";

const LIMIT_MS = 2000;
const ENTRIES_AT_ONCE = 100;
let timed: { script: Script; context: { work?: () => unknown } } | undefined;

export class SlowPattern extends Error {}

/**
 * Runs `work` under vm's timeout, which can stop a regular expression midway.
 * Each use starts a thread, so small jobs are best done together.
 */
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

/** The entries of `folder` that match. A glob with no slash is tried on the name, one with a slash on the path. */
export async function* matching(
  entries: AsyncIterable<Entry>,
  folder: string,
  glob: string | undefined,
): AsyncGenerator<Entry> {
  if (!glob) return yield* entries;
  const { default: picomatch } = await import("picomatch");
  const matches = inTime(() => picomatch(glob, { dot: true, nocase: true, basename: !glob.includes("/") }));
  const wanted = ({ path }: Entry) => matches(shown(path)) || matches(relative(folder, path));
  const waiting: Entry[] = [];
  const sift = () => inTime(() => waiting.splice(0).filter(wanted));
  for await (const entry of entries) if (waiting.push(entry) === ENTRIES_AT_ONCE) yield* sift();
  yield* sift();
}
