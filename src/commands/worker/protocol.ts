// What passes between the workflow and a worker. Temporal keeps all of it, so it holds ids and counts, never text.
import type { Ending } from "../../core/facts.ts";
import type { Steps } from "../../core/loop.ts";
import type { State } from "../../core/state.ts";

export const WORKFLOW = "toolhelmRun";
export const SEATED = "seated";

/** One stay of a run on one worker, which has its lock, its history and its servers. */
export interface Seat {
  id: string;
  /** The task queue that this worker alone reads. */
  queue: string;
}

/** "moved" means that the run is not over, and needs another seat. */
export type Parting = Ending["outcome"] | "moved";

/** On the queue that all workers read. */
export interface SeatActivities {
  /** Lasts as long as the seat does. Once the run is open, it sends the SEATED signal. */
  seat(runId: string, seatId: string): Promise<Parting>;
}

export type Seated = [seat: Seat, state: State];

export interface SeatSteps extends Steps {
  interrupt(): Promise<void>;
  finish(ending: Ending): Promise<void>;
}

/** On a worker's own queue. */
export type StepActivities = {
  [Name in keyof SeatSteps]: (
    seatId: string,
    ...args: Parameters<SeatSteps[Name]>
  ) => ReturnType<SeatSteps[Name]>;
};
