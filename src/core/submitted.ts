// The requests that a run's present step has sent by Message Batch. A step that is taken again finds its answers.
import type { Batched, Fact, Next } from "./facts.ts";

export interface Entry extends Batched {
  mostUsd: number;
  /** What it cost is on record. */
  priced: boolean;
}

/**
 * Oldest first. Defined from a run's first such request until it has ended as its last reply says. `streaming` is
 * whether a request is in flight, whose cost the fact would then be.
 */
export function submittedAfter(
  before: Entry[] | undefined,
  fact: Fact,
  next: Next,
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
  if (["reply", "compaction", "repair"].includes(fact.type)) return open;
  if (fact.type !== "end" || fact.ending.outcome === "interrupted" || open.length > 0) return entries;
  return typeof next === "object" && next.outcome !== fact.ending.outcome ? [] : undefined;
}

/** A note to the model would make the answers that are on their way useless, so it waits. */
export const isMidStep = ({ submitted }: { submitted?: Entry[] }) => Boolean(submitted?.length);

/** The model has answered, and the run stopped while a question on that answer could be waiting in a batch. */
export const isConfirming = ({ submitted, next }: { submitted?: Entry[]; next: Next }) =>
  submitted !== undefined && typeof next === "object";
