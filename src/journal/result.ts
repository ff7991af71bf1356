// A run's result, worked out from its journal by someone who did not run it.
import type { RunResult } from "../core/events.ts";
import { History } from "../core/history.ts";
import type { Store } from "./store.ts";

/** A run with no ending on record counts as interrupted. */
export async function storedResult(store: Store, id: string): Promise<RunResult> {
  const history = new History();
  for await (const fact of store.read(id)) history.add(fact);
  return {
    ...history.result(history.state.ended ?? { outcome: "interrupted", reason: "Interrupted." }),
    runId: id,
  };
}
