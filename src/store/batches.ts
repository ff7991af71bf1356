// What a store keeps for batches. Their runs stay out of `ids`, so a large batch buries no other run.
import { randomBytes } from "node:crypto";
import type { SharedBudget } from "../core/budget.ts";
import { digest } from "../platform/paths.ts";
import type { Store } from "./store.ts";

export interface Spending {
  spentUsd: number;
  /** The most that requests may have cost whose process died before it learned their price. */
  lostUsd: number;
}

/** A batch's dollars, over every time that it has been run. */
export interface Ledger {
  /** Infinity if there is no limit. */
  totalUsd: number;
  budgetFor(runId: string): SharedBudget;
  read(): Promise<Spending>;
  /** Only once the runs that use it have stopped. */
  close(): Promise<void>;
}

export interface StoredBatch {
  batch: string;
  /** A time at which it was running. */
  at: number;
}

export interface BatchStore extends Store {
  /** Newest first. */
  batches(): Promise<StoredBatch[]>;
  /** Deletes its runs and its ledger. The caller sees to it that none of its runs is open. */
  removeBatch(batch: string): Promise<void>;
  /** The runs of one batch, in no order. */
  idsIn(batch: string): Promise<string[]>;
  /** With no `totalUsd`, the limit that the batch was last given stands. */
  ledger(batch: string, totalUsd?: number): Promise<Ledger>;
}

const BATCH_RUN = /^(batch-[\da-f]{12})-([\da-f]{16})-[\da-f]{8}$/;

export function newBatchId(): string {
  return `batch-${randomBytes(6).toString("hex")}`;
}

/** The same row with the same work is always the same run, which is how a batch finds it again. */
export function batchRunId(batch: string, rowId: string, work: string): string {
  return `${batch}-${digest(rowId)}-${digest(work).slice(0, 8)}`;
}

export function isBatchId(text: string): boolean {
  return /^batch-[\da-f]{12}$/.test(text);
}

export function batchOf(runId: string): string | undefined {
  return BATCH_RUN.exec(runId)?.[1];
}

/** The part of a run's id that stays the same when its row's work changes. */
export function rowOf(runId: string): string | undefined {
  return BATCH_RUN.exec(runId)?.[2];
}
