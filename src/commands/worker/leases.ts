// Takes runs onto this worker: opens each, takes in what was submitted, and lets it go again.
import { setTimeout as sleep } from "node:timers/promises";
import { ToolhelmError } from "../../core/errors.ts";
import type { AgentEvent } from "../../core/events.ts";
import type { Flags } from "../../core/facts.ts";
import type { State } from "../../core/state.ts";
import { begin, type Opening } from "../../runtime/steps/begin.ts";
import { type Parts, Run } from "../../runtime/steps/run.ts";
import { batchOf } from "../../store/batches.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { discard, waiting } from "./inbox.ts";
import { Stay } from "./leased-run.ts";
import type { Parting } from "./protocol.ts";

export interface SeatOptions {
  parts: Parts;
  store: PostgresStore;
  /** The worker's own limits and dry run, which no submitter can lift. */
  ceilings: Flags;
  onEvent(event: AgentEvent): void;
}

interface Request {
  runId: string;
  seatId: string;
  /** Aborts when the worker is stopping, or the workflow has gone on without it. */
  leave: AbortSignal;
  onSeated(state: State): Promise<void>;
}

const LOCK_POLL_MS = 250;
const RESTARTED =
  "The run was stopped and taken up again, and its servers have restarted. Anything that they held in memory, such as an open page or a login, may be gone.";

export class Seats {
  readonly #options: SeatOptions;
  readonly #stays = new Map<string, Stay>();

  constructor(options: SeatOptions) {
    this.#options = options;
  }

  get(seatId: string): Stay | undefined {
    return this.#stays.get(seatId);
  }

  async seat(request: Request): Promise<Parting> {
    const { runId, leave } = request;
    const { parts, store, onEvent } = this.#options;
    // The last worker may still be finishing a call, or hanging until its lock lapses.
    while (!leave.aborted && (await store.isOpen(runId))) await sleep(LOCK_POLL_MS);
    if (leave.aborted) return "moved";
    const batch = batchOf(runId);
    const ledger = batch ? await store.ledger(batch) : undefined;
    // Runs in flight would wait with this one, so failed servers get a new try only between runs.
    if (this.#stays.size === 0) parts.servers.revive();
    const servers = parts.servers.fork();
    const run = await Run.open({ ...parts, servers }, runId, { budget: ledger?.budgetFor(runId), onEvent });
    try {
      await this.#takeIn(run);
      // The last worker died between recording the end and saying so.
      return run.history.state.ended?.outcome ?? (await this.#stay(run, request));
    } finally {
      await Promise.all([run.close(), servers.close(), ledger?.close()]);
    }
  }

  async #stay(run: Run, { seatId, leave, onSeated }: Request): Promise<Parting> {
    if (lostServers(run)) await run.record({ type: "note", text: RESTARTED });
    const stay = new Stay(run);
    this.#stays.set(seatId, stay);
    const left = new Promise((resolve) => {
      leave.addEventListener("abort", resolve);
      if (leave.aborted) resolve(undefined);
      // A signal that failed may still have arrived, so steps may be under way.
      else onSeated(stay.state()).catch(resolve);
    });
    return stay.until(left).finally(() => this.#stays.delete(seatId));
  }

  async #takeIn(run: Run): Promise<void> {
    const { database } = this.#options.store;
    const at = run.history.length;
    const opening = await waiting(database, run.id, at);
    if (!opening && at === 0) {
      throw new ToolhelmError(
        "config",
        `A worker found no run ${run.id} in ${database.name}. Give the workers and the submitter the same --database.`,
      );
    }
    // A run that has only moved is resumed like any other, which counts a request that died with its worker.
    if (opening || !run.history.state.ended)
      await begin(run, { ...opening, ...this.#capped(opening ?? {}, run.history.flags) });
    database.inBackground(discard(database, run.id, at));
  }

  /** The flags that must change for the run to stay within this worker's. */
  #capped(opening: Opening, earlier: Flags): Flags {
    const { ceilings } = this.#options;
    const capped: Flags = ceilings.dryRun ? { dryRun: true } : {};
    for (const key of ["maxTurns", "maxCostUsd", "maxSeconds"] as const) {
      const [most, wanted = Number.POSITIVE_INFINITY] = [ceilings[key], opening[key] ?? earlier[key]];
      if (most !== undefined && wanted > most) capped[key] = most;
    }
    return capped;
  }
}

function lostServers({ history: { state, conversation }, parts }: Run): boolean {
  const called = state.totals.calls > 0 || [...conversation.records.values()].some(({ intent }) => intent);
  return called && typeof state.next === "string" && parts.config.servers.length > 0;
}
