// The requests that a run's present step has sent by Message Batch. A step that is taken again finds its answers.
import type { Batched, Fact } from "./facts.ts";

export interface Entry extends Batched {
  mostUsd: number;
  /** What it cost is on record. */
  priced: boolean;
}

/**
 * Oldest first. Defined from a run's first such request until it has ended with none open. `streaming` is
 * whether a request is in flight, whose cost the fact would then be.
 */
export function submittedAfter(
  before: Entry[] | undefined,
  fact: Fact,
  streaming: boolean,
): Entry[] | undefined {
  if (fact.type === "request" && fact.batched)
    return [...(before ?? []), { ...fact.batched, mostUsd: fact.promptUsd + fact.outputUsd, priced: false }];
  if (!before) return undefined;

  const named = fact.type === "spent" ? fact.entry : undefined;
  // A reply that is collected a second time comes with no usage.
  const billed = "usage" in fact && !streaming && Object.values(fact.usage).some(Boolean);
  const paid = before.findLast(({ id, priced }) => (named ? id === named : billed && !priced));
  const entries = before.map((entry) => (entry === paid ? { ...entry, priced: true } : entry));
  const open = entries.filter(({ priced }) => !priced);
  if (["reply", "confirmation", "compaction", "repair"].includes(fact.type)) return open;
  const isOver = fact.type === "end" && fact.ending.outcome !== "interrupted" && open.length === 0;
  return isOver ? undefined : entries;
}

/** A note to the model would make the answers that are on their way useless, so it waits. */
export const isMidStep = ({ submitted }: { submitted?: Entry[] }) => Boolean(submitted?.length);
