// Each row's latest attempt, from the batch's record.
import { type Attempt, type BatchRecord, type BatchStore, partsOf } from "../../store/batches.ts";
import { headerOf } from "../../store/find.ts";

/**
 * By `rowKey`. A run that the record lacks is added to it: format 1 kept no attempts, and a power cut may take the
 * last lines of a file.
 */
export async function latestAttempts(record: BatchRecord, store: BatchStore): Promise<Map<string, Attempt>> {
  const all = new Map<string, Attempt>();
  for await (const attempt of record.attempts()) {
    if (all.get(attempt.run)?.wrote) attempt.wrote = true;
    all.set(attempt.run, attempt);
  }
  const changes = new Map<string, Attempt>();
  const add = (attempt: Attempt) => {
    all.set(attempt.run, attempt);
    changes.set(attempt.run, attempt);
  };
  for (const { id } of await store.queued(record.id)) if (!all.has(id)) add({ run: id, state: "queued" });
  for (const id of await store.idsIn(record.id)) if (!all.has(id)) add({ run: id, state: "started" });

  // Format 1 did not number a row's attempts.
  const beganAt = async ({ run }: Attempt) => (await headerOf(store, run))?.at ?? Infinity;
  const isLater = async (a: Attempt, b: Attempt) => {
    const rank = ({ run, state }: Attempt) => partsOf(run).number * 2 + (state === "replaced" ? 0 : 1);
    return rank(a) === rank(b) ? (await beganAt(a)) > (await beganAt(b)) : rank(a) > rank(b);
  };
  const latest = new Map<string, Attempt>();
  for (const attempt of [...all.values()]) {
    const { row } = partsOf(attempt.run);
    const other = latest.get(row);
    const [earlier, later] = !other || (await isLater(attempt, other)) ? [other, attempt] : [attempt, other];
    latest.set(row, later);
    if (earlier && earlier.state !== "replaced") add({ ...earlier, state: "replaced" });
  }
  await record.put([...changes.values()]);
  return latest;
}

/** Those that go on with no command to wait for them: queued, open, or between two workers. */
export async function liveAttempts(record: BatchRecord, store: BatchStore): Promise<Attempt[]> {
  const queued = new Set((await store.queued(record.id)).map(({ id }) => id));
  const live: Attempt[] = [];
  for (const attempt of (await latestAttempts(record, store)).values()) {
    const { run, state } = attempt;
    if (state === "replaced" || (state === "done" && !queued.has(run))) continue;
    const last = queued.has(run) ? undefined : (await store.ends(run))?.last;
    const midway = last && last.type !== "end" && (state === "queued" || (await store.isOpen(run)));
    if (queued.has(run) || midway) live.push(attempt);
  }
  return live;
}
