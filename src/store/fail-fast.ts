// After a failed write, a run in memory is ahead of its journal, so nothing more may be written.
import { messageOf, ToolhelmError } from "../core/errors.ts";
import type { Journal } from "./store.ts";

export function failFast(journal: Journal, id: string): Journal {
  let failure: ToolhelmError | undefined;
  async function writing(write: () => Promise<void>): Promise<void> {
    if (failure) throw failure;
    try {
      await write();
    } catch (cause) {
      const message = `Cannot write run ${id} (${messageOf(cause)}). What was recorded is safe: close the session, and open it again.`;
      failure ??= cause instanceof ToolhelmError ? cause : new ToolhelmError("storage", message, { cause });
      throw failure;
    }
  }
  return {
    facts: () => journal.facts(),
    append: (facts, durable) => writing(() => journal.append(facts, durable)),
    putResult: (key, text) => writing(() => journal.putResult(key, text)),
    close: () => journal.close(),
  };
}
