// Keeps a chat's run open between messages: nothing else can write or prune it, and it is read only once.
import type { Fact, Flags } from "../../core/facts.ts";
import { advance, START } from "../../core/state.ts";
import type { Journal, Store } from "../../store/store.ts";

export class HeldRun {
  readonly id: string;
  /** The given store, but for `open`, which hands out this run again and again. */
  readonly store: Store;
  readonly facts: Fact[] = [];
  state = START;
  flags: Flags | undefined;
  readonly #journal: Journal;

  static async open(store: Store, id: string): Promise<HeldRun> {
    const held = new HeldRun(store, id, await store.open(id));
    try {
      for await (const fact of held.#journal.facts()) held.#add(fact);
      return held;
    } catch (error) {
      await held.close();
      throw error;
    }
  }

  private constructor(store: Store, id: string, journal: Journal) {
    [this.id, this.#journal] = [id, journal];
    const { facts } = this;
    const lent: Journal = {
      async *facts() {
        yield* facts;
      },
      append: (added, durable) => {
        for (const fact of added) this.#add(fact);
        return journal.append(added, durable);
      },
      putResult: (key, text) => journal.putResult(key, text),
      close: async () => {},
    };
    this.store = {
      open: async (wanted) => (wanted === id ? lent : store.open(wanted)),
      read: (run) => store.read(run),
      ends: (run) => store.ends(run),
      getResult: (run, key) => store.getResult(run, key),
      ids: () => store.ids(),
      isOpen: (run) => store.isOpen(run),
      remove: (run) => store.remove(run),
    };
  }

  close(): Promise<void> {
    return this.#journal.close();
  }

  #add(fact: Fact): void {
    this.state = advance(this.state, fact);
    if (fact.type === "open") this.flags = fact.flags;
    if (fact.type === "compaction") {
      // Results are most of a journal, and those that a summary replaced are never sent again.
      for (const [i, old] of this.facts.entries())
        if (old.type === "result" && old.content.length > 0) this.facts[i] = { ...old, content: [] };
    }
    this.facts.push(fact);
  }
}
