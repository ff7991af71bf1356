// A batch's one record: its rows' attempts, its current flags and its budget. Its runs stay out of `ids`, so a
// large batch buries no other run.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { SharedBudget } from "../core/budget.ts";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import type { Ending, Flags } from "../core/facts.ts";
import { digest } from "../platform/paths.ts";
import type { Store } from "./store.ts";
import type { Submissions } from "./submissions.ts";

/** One try at a row's task, which is one run. A row gets another only when its task changes. */
export interface Attempt {
  run: string;
  /** "queued" is with the workers, and "started" with a process of this machine. A "withdrawn" one was queued
   * when its row left the input, and goes on if the row comes back. */
  state: "queued" | "started" | "replaced" | "withdrawn" | Ending["outcome"];
  /** Unknown for an attempt of format 1. */
  dryRun?: boolean;
  /** It has begun a call that may change something. Only `Membership` sets it, and it stays set. */
  wrote?: boolean;
}

/** A batch's dollars, over every time that it has been run. */
export interface Spending {
  /** Infinity if there is no limit. */
  totalUsd: number;
  spentUsd: number;
  /** The most that requests may have cost whose price was never learned. */
  lostUsd: number;
}

/** A budget that is kept in files also has the Message Batches that hold a part of it. */
export interface Ledger extends SharedBudget {
  readonly submissions?: Submissions;
}

/** The right to change one batch. */
export interface BatchRecord extends Pick<Ledger, "submissions"> {
  readonly id: string;
  /** An attempt may come more than once, and the last stands. */
  attempts(): AsyncIterable<Attempt>;
  put(attempts: Attempt[]): Promise<void>;
  /** The flags hold from now on, for runs queued or in flight too. With no `totalUsd`, the last limit stands. */
  configure(flags: Flags, totalUsd?: number): Promise<void>;
  spending(): Promise<Spending>;
  close(): Promise<void>;
}

/** What a batch asks of one of its runs. `flags` is missing until a batch of format 1 is run again. */
export interface Terms extends Pick<Attempt, "dryRun"> {
  flags?: Flags;
  /** Differs for each command that has set them. */
  revision?: string;
  /** It may not go on. */
  stopped: boolean;
}

export const isStopped = (state: Attempt["state"] | undefined) =>
  state === "replaced" || state === "withdrawn";

/** A run's tie to its batch, for as long as the run is open. */
export interface Membership {
  budget: Ledger;
  terms(): Promise<Terms>;
  /** Before a call that may change something, so that the run never starts over if its journal is lost. */
  willWrite(): Promise<void>;
  leave(): Promise<void>;
}

export interface StoredBatch {
  batch: string;
  /** A time at which it was running. */
  at: number;
}

/** A run that waits for a worker to open it. */
export interface QueuedRun {
  id: string;
  /** Its journal's length. Once that has grown, it is queued no more. */
  at: number;
  /** The task's start, if it brings one. */
  title?: string;
  submittedIn?: string;
}

export interface BatchStore extends Store {
  /** Newest first. */
  batches(): Promise<StoredBatch[]>;
  /** Newest first, each with its results file's path. Those of format 1 have none, and may be finished. */
  unfinished(): Promise<{ batch: string; out?: string }[]>;
  /** `out` is empty once the batch is finished, or given up for a new one. */
  setOut(batch: string, out: string): Promise<void>;
  createBatch(): Promise<BatchRecord>;
  /** Undefined if there is no such batch. Fails while another process has it. */
  openBatch(batch: string): Promise<BatchRecord | undefined>;
  /** Deletes its runs and its record, which the caller has open. */
  removeBatch(batch: string): Promise<void>;
  /** The runs of one batch that have a journal, in no order. */
  idsIn(batch: string): Promise<string[]>;
  /** Of one batch, or of none. */
  queued(batch?: string): Promise<QueuedRun[]>;
}

const BATCH_RUN = /^(batch-[\da-f]{12})-([\da-f]{16})-([\da-f]{8})(?:-(\d+))?$/;

export function newBatchId(): string {
  return `batch-${randomBytes(6).toString("hex")}`;
}

export const rowKey = (rowId: string | number) => digest(String(rowId));
export const workKey = (work: string) => digest(work).slice(0, 8);

/** The id says whose attempt it is, so a journal that the record lacks still finds its place. */
export function attemptId(batch: string, row: string, work: string, number = 1): string {
  return `${batch}-${row}-${work}${number > 1 ? `-${number}` : ""}`;
}

export function partsOf(runId: string) {
  const [, batch = "", row = "", work = "", number = 1] = BATCH_RUN.exec(runId) ?? [];
  return { batch, row, work, number: Number(number) };
}

export function isBatchId(text: string): boolean {
  return /^batch-[\da-f]{12}$/.test(text);
}

export function batchOf(runId: string): string | undefined {
  return BATCH_RUN.exec(runId)?.[1];
}

/** Of a batch that is kept in a folder. */
export const recordLock = (folder: string) => join(folder, "record.lock");

export function batchInUse(batch: string): ToolhelmError {
  return new ToolhelmError(
    "busy",
    `Another process is at work on ${batch}. Let it finish, or stop it, first.`,
  );
}

export function noBatch(runId: string): ToolhelmError {
  return new ToolhelmError(
    "usage",
    `The batch of run ${runId} is gone, and its budget with it, so the run cannot go on.`,
  );
}

export function cannotRecord(path: string, error: unknown): ToolhelmError {
  const fix = "Put that right, then run the same command again.";
  return new ToolhelmError("storage", `Cannot write ${path} (${messageOf(error)}). ${fix}`);
}
