// The part of `runs --prune` that deletes old bytes which no journal in the state folder takes with it.
import { spareStateDir } from "../../platform/spare-state.ts";
import { batchOf } from "../../store/batches.ts";
import { headerOf } from "../../store/find.ts";
import type { Store } from "../../store/store.ts";
import { discard, expiredLogs, logsIn, undoRoot } from "../../undo/logs.ts";

/** `removed` has the runs and batches that were just deleted. */
export async function pruneUndo(
  store: Store,
  removed: string[],
  olderThan: number | undefined,
): Promise<void> {
  const root = undoRoot(store.dir ?? spareStateDir());
  const gone = new Set(store.local ? [] : removed);
  const idle = new Set(expiredLogs(root, olderThan).map(({ key }) => key));
  for (const log of logsIn(root, "loose")) {
    const [id = ""] = log.key.split(".");
    const isDue = idle.has(log.key) && (store.local || !(await headerOf(store, id)));
    if (isDue || gone.has(id) || gone.has(batchOf(id) ?? "")) discard(log);
  }
  // A journal may have been deleted by hand, or by a prune that was killed. A damaged one still counts.
  for (const log of store.local ? logsIn(root, "runs") : [])
    if (!(await headerOf(store, log.key).catch(() => true))) discard(log);
}
