// Stops synchronous work, such as someone else's regular expression, that would otherwise hang the process.
import { type Context, createContext, Script } from "node:vm";

let runner: { script: Script; context: Context } | undefined;

/** What `work` returns, or undefined if it was stopped after `ms`. What it throws is thrown. */
export function withinTime<T>(ms: number, work: () => T): T | undefined {
  runner ??= { script: new Script("work()"), context: createContext() };
  runner.context.work = work;
  try {
    return runner.script.runInContext(runner.context, { timeout: ms });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    runner.context.work = undefined;
  }
}
