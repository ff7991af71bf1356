// Runs that last only as long as the process: for calls made by hand, replays and tests.
import type { Fact, FactOf } from "../core/facts.ts";
import { memoryRecords } from "./records.ts";
import { inUse, type Journal, type Store } from "./store.ts";

export class MemoryStore implements Store {
  readonly records = memoryRecords();
  #runs = new Map<string, { facts: Fact[]; results: Map<string, string> }>();
  #open = new Set<string>();

  async open(id: string): Promise<Journal> {
    if (this.#open.has(id)) throw inUse(id);
    this.#open.add(id);
    const run = this.#runs.get(id) ?? { facts: [] as Fact[], results: new Map() };
    return {
      facts: () => this.read(id),
      append: async (facts) => {
        run.facts.push(...facts);
        this.#runs.set(id, run);
      },
      putResult: async (key, text) => void run.results.set(key, text),
      close: async () => void this.#open.delete(id),
    };
  }

  async *read(id: string): AsyncIterable<Fact> {
    yield* this.#runs.get(id)?.facts ?? [];
  }

  async ends(id: string) {
    const facts = this.#runs.get(id)?.facts;
    const last = facts?.at(-1);
    return facts && last && { header: facts[0] as FactOf<"run">, last };
  }

  async getResult(id: string, key: string): Promise<string | undefined> {
    return this.#runs.get(id)?.results.get(key);
  }

  async ids(): Promise<string[]> {
    return [...this.#runs.keys()].sort().reverse();
  }

  async isOpen(id: string): Promise<boolean> {
    return this.#open.has(id);
  }

  async remove(id: string): Promise<void> {
    if (this.#open.has(id)) throw inUse(id);
    this.#runs.delete(id);
  }
}
