// Takes runs onto this worker: opens each, takes in what was submitted, and lets it go again.
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../../core/errors.ts";
import type { AgentEvent } from "../../core/events.ts";
import type { State } from "../../core/state.ts";
import type { Host } from "../../runtime/agent.ts";
import type { Opening } from "../../runtime/options.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { discard, requeue, waiting } from "./inbox.ts";
import { LeasedRun } from "./leased-run.ts";
import type { LeaseEnd } from "./protocol.ts";

export interface LeaseOptions {
  host: Host;
  store: PostgresStore;
  /** The worker's own limits and dry run, which no submitter can lift. */
  ceilings: Opening;
  /** Aborts when the worker is told to stop. */
  stopping: AbortSignal;
  onEvent(event: AgentEvent): void;
}

interface Request {
  runId: string;
  leaseId: string;
  /** Aborts when the worker is stopping, or the workflow has gone on without it. */
  leave: AbortSignal;
  onLeased(state: State): Promise<void>;
}

const LOCK_POLL_MS = 250;

export class Leases {
  readonly #options: LeaseOptions;
  readonly #runs = new Map<string, LeasedRun>();

  constructor(options: LeaseOptions) {
    this.#options = options;
  }

  get(leaseId: string): LeasedRun | undefined {
    return this.#runs.get(leaseId);
  }

  async take(request: Request): Promise<LeaseEnd> {
    const { runId: id, leave } = request;
    const { host, store, onEvent, ceilings, stopping } = this.#options;
    // The last worker may still be finishing a call, or hanging until its lock lapses.
    while (!leave.aborted && (await store.isOpen(id))) await sleep(LOCK_POLL_MS);
    if (leave.aborted) return "moved";
    return host.within({ id, isolate: true, operator: true }, async (session) => {
      const { length: at, state } = session.progress;
      const opening = await waiting(store.database, id, at);
      // A batch withdraws the task of a row that has changed, and the run then says so as it is opened.
      if (!opening && at === 0 && !(await (await session.parts()).batch?.terms())?.stopped) {
        throw new ToolhelmError(
          "config",
          `A worker found no run ${id} in ${store.database.name}. Give the workers and the submitter the same --database.`,
        );
      }
      // The last worker died between recording the end and saying so.
      if (!opening && state.ended) return state.ended.outcome;
      // A run that has only moved is resumed like any other, which counts a request that died with its worker.
      const acceptChanges = ceilings.acceptChanges || opening?.acceptChanges;
      return session.stepwise({ ...opening, acceptChanges, ceilings, onEvent }, async (turn) => {
        store.database.inBackground(discard(store.database, id, at));
        const end = await this.#hold(new LeasedRun(turn), request);
        if (end === "moved" && stopping.aborted) await requeue(store.database, id, session.progress.length);
        return end;
      });
    });
  }

  #hold(run: LeasedRun, { leaseId, leave, onLeased }: Request): Promise<LeaseEnd> {
    this.#runs.set(leaseId, run);
    const left = new Promise((resolve) => {
      leave.addEventListener("abort", resolve);
      if (leave.aborted) resolve(undefined);
      // A signal that failed may still have arrived, so steps may be under way.
      else onLeased(run.state()).catch(resolve);
    });
    return run.until(left).finally(() => this.#runs.delete(leaseId));
  }
}
