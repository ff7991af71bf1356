// Runs calls side by side, except where their order could matter.

export interface Place {
  /** Calls in one lane keep their order. A call with no lane waits for all before it, and all after wait for it. */
  lane: string | undefined;
  /** Neighbouring read-only calls in a lane may overlap. */
  readOnly: boolean;
}

interface Lane {
  lastWrite: Promise<unknown>;
  everything: Promise<unknown>;
}

export class Lanes {
  #lanes = new Map<string, Lane>();
  #barrier: Promise<unknown> = Promise.resolve();

  run<T>({ lane: name, readOnly }: Place, work: () => Promise<T>): Promise<T> {
    if (name === undefined) {
      const earlier = [...this.#lanes.values()].map((lane) => lane.everything);
      const done = Promise.all([this.#barrier, ...earlier]).then(work);
      this.#barrier = Promise.allSettled([done]);
      this.#lanes.clear();
      return done;
    }
    const lane = this.#lanes.get(name) ?? { lastWrite: this.#barrier, everything: this.#barrier };
    const done = (readOnly ? lane.lastWrite : lane.everything).then(work);
    const everything = Promise.allSettled([lane.everything, done]).then(() => {});
    this.#lanes.set(name, { lastWrite: readOnly ? lane.lastWrite : everything, everything });
    return done;
  }
}

/** Waits for every call, even after one has thrown, so that none is left running unseen. */
export async function runInOrder<Call extends Place>(
  calls: Call[],
  run: (call: Call) => Promise<void>,
): Promise<void> {
  const lanes = new Lanes();
  const settled = await Promise.allSettled(calls.map((call) => lanes.run(call, () => run(call))));
  for (const one of settled) if (one.status === "rejected") throw one.reason;
}
