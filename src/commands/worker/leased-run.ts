// A run for as long as it is leased on this worker: the ordinary steps, with their words kept back from Temporal.
import type { Ending } from "../../core/facts.ts";
import type { State } from "../../core/state.ts";
import type { Turn } from "../../runtime/session.ts";
import type { LeaseEnd, LeaseSteps } from "./protocol.ts";

export class LeasedRun {
  readonly steps: LeaseSteps;
  readonly #run: Turn;
  readonly #busy = new Set<Promise<unknown>>();
  readonly #over = new AbortController();
  /** It may quote the API or hold a call's arguments, so the workflow learns only its outcome. */
  #ending: Ending | undefined;
  #end: LeaseEnd = "moved";
  #fault: unknown;

  constructor(run: Turn) {
    this.#run = run;
    const { steps } = run;
    this.steps = {
      generate: async () => this.#bare(await steps.generate()),
      answer: async () => this.#bare(await steps.answer()),
      compact: async () => this.#bare(await steps.compact()),
      call: steps.call,
      approve: async () => {
        const plan = await steps.approve();
        return "ending" in plan ? { ending: this.#keep(plan.ending) } : plan;
      },
      interrupt: async () => run.interrupt(),
      finish: async (ending) => {
        this.#end = (await run.finish(this.#ending ?? ending)).outcome;
        this.#over.abort();
      },
    };
  }

  /** Whether it takes no more steps. */
  get isOver(): boolean {
    return this.#over.signal.aborted;
  }

  state(): State {
    return this.#bare(this.#run.state());
  }

  /** After a step has thrown, the history in memory may be ahead of the journal, so the lease ends. */
  async perform<T>(step: () => Promise<T>): Promise<T> {
    const work = step();
    this.#busy.add(work);
    try {
      return await work;
    } catch (error) {
      this.#fault ??= error;
      this.#over.abort();
      throw error;
    } finally {
      this.#busy.delete(work);
    }
  }

  /** Waits for the run's end, or for `leave`. Steps under way then finish, so that no result is lost. */
  async until(leave: Promise<unknown>): Promise<LeaseEnd> {
    const { signal } = this.#over;
    if (!signal.aborted)
      await Promise.race([leave, new Promise((over) => signal.addEventListener("abort", over))]);
    this.#over.abort();
    await Promise.allSettled(this.#busy);
    if (this.#fault) throw this.#fault;
    return this.#end;
  }

  #bare({ next, ended, ...state }: State): State {
    return { ...state, next: typeof next === "string" ? next : this.#keep(next) };
  }

  #keep(ending: Ending): Ending {
    this.#ending = ending;
    return { outcome: ending.outcome } as Ending;
  }
}
