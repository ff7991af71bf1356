// What passes between the workflow and a worker. Temporal keeps all of it, so it holds ids and counts, never text.
import type { Ending } from "../../core/facts.ts";
import type { Steps } from "../../core/loop.ts";
import type { State } from "../../core/state.ts";

export const WORKFLOW = "toolhelmRun";
export const LEASED = "seated";

/** A run's time on one worker, which has its lock, its history and its servers. */
export interface Lease {
  id: string;
  /** The task queue that this worker alone reads. */
  queue: string;
}

/** "moved" means that the run is not over, and needs another lease. */
export type LeaseEnd = Ending["outcome"] | "moved";

/** On the queue that all workers read. */
export interface LeaseActivities {
  /** Takes a lease, and lasts as long as that does. Running workflows know it by this name. Once the run is open, it sends the LEASED signal. */
  seat(runId: string, leaseId: string): Promise<LeaseEnd>;
}

export type Leased = [lease: Lease, state: State];

export interface LeaseSteps extends Steps {
  interrupt(): Promise<void>;
  finish(ending: Ending): Promise<void>;
}

/** On a worker's own queue. Running workflows know `generate` as `ask`. */
export type StepActivities = {
  [Name in keyof LeaseSteps as Name extends "generate" ? "ask" : Name]: (
    leaseId: string,
    ...args: Parameters<LeaseSteps[Name]>
  ) => ReturnType<LeaseSteps[Name]>;
};
