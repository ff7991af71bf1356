// Keeps `undo` off a run while its journal is open, for a store that is not in the state folder.
import type { Config } from "../config/types.ts";
import type { FactOf } from "../core/facts.ts";
import type { Journal } from "../store/store.ts";
import { UndoLog } from "../undo/log.ts";
import { logName, undoRoot } from "../undo/logs.ts";
import { lockAsOpen } from "../undo/open-lock.ts";

type Header = FactOf<"run">;

/** `header` is undefined for a new run, whose log has no name until its first fact. */
export async function withUndoLock(journal: Journal, { servers }: Config, header?: Header): Promise<Journal> {
  const launch = servers.find(({ builtin }) => builtin)?.launch;
  const state = launch?.transport === "stdio" && (launch.env.TOOLHELM_STORE ?? launch.env.TOOLHELM_HOME);
  if (!state) return journal;
  const lock = (run: Header) => lockAsOpen(new UndoLog(undoRoot(state), logName(run, "elsewhere")));
  let locking = header && lock(header);
  await locking;
  return {
    facts: () => journal.facts(),
    async append(facts, durable) {
      if (facts[0]?.type === "run") locking = lock(facts[0]);
      await Promise.all([journal.append(facts, durable), locking]);
    },
    putResult: (key, text) => journal.putResult(key, text),
    async close() {
      (await locking)?.();
      await journal.close();
    },
  };
}
