// A run's result, worked out from its journal by someone who did not run it.
import type { RunResult } from "../core/events.ts";
import type { Ending } from "../core/facts.ts";
import { History } from "../core/history.ts";
import { inUse, type Store } from "./store.ts";

/** `ending` is for a run that was stopped from outside, and so may have recorded none. */
export async function storedResult(store: Store, id: string, ending?: Ending): Promise<RunResult> {
  const history = new History();
  for await (const fact of store.read(id)) history.add(fact);
  const ended = ending ?? history.state.ended;
  // Someone has opened it again since it ended.
  if (!ended) throw inUse(id);
  return { ...history.result(ended), runId: id };
}
