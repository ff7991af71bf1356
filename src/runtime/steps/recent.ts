// The tools that an agent's recent runs used. A new run starts with them, and so need not search for them again.
import { parseJson } from "../../bridge/foreign-json.ts";
import { isObject } from "../../core/json.ts";
import { digest } from "../../platform/paths.ts";
import { recordsOf } from "../../store/records.ts";
import type { Run } from "./run.ts";

const RUNS = 4;
const MOST_TOOLS = 12;

interface Recent {
  /** What each of the latest runs used, oldest first. */
  runs: string[][];
  /** What a run starts with. */
  loaded: string[];
}

/** Undefined for an eval or a replay, whose prompt must not depend on what ran before. */
function recordOf({ parts: { store, config, user, transient }, history }: Run) {
  const agent = config.path ?? history.header?.agent;
  if (transient || !agent) return undefined;
  const [records, key] = [recordsOf(store.records, user), `recent/${digest(agent)}.json`];
  // It only saves searches, so no run fails for it, and runs that end together may overwrite each other.
  return {
    async get(): Promise<Recent> {
      const value = parseJson((await records.get(key).catch(() => undefined)) ?? "");
      const whole = isObject(value) && Array.isArray(value.runs) && Array.isArray(value.loaded);
      return whole ? (value as unknown as Recent) : { runs: [], loaded: [] };
    },
    set: (recent: Recent) => records.set(key, JSON.stringify(recent)).catch(() => {}),
  };
}

/** By real name. */
export async function recentTools(run: Run): Promise<string[]> {
  return (await recordOf(run)?.get())?.loaded ?? [];
}

/** Takes in the tools that the work on the latest message used. */
export async function noteUsedTools(run: Run): Promise<void> {
  const record = run.history.setup?.defers && run.history.lastReply && recordOf(run);
  if (!record) return;
  const before = await record.get();
  const runs = [...before.runs, [...run.history.usedTools].slice(0, MOST_TOOLS).sort()].slice(-RUNS);
  const uses = (tool: string) => runs.filter((used) => used.includes(tool)).length;
  // A tool that is loaded in vain costs about what a search does, so one joins when half of the runs use it.
  // It stays until none does, since each change of the set loses the cached prefix.
  const kept = before.loaded.filter((tool) => uses(tool) > 0);
  const joining = runs.flat().filter((tool) => 2 * uses(tool) >= runs.length);
  const after = { runs, loaded: [...new Set([...kept, ...joining])].slice(0, MOST_TOOLS) };
  if (JSON.stringify(after) !== JSON.stringify(before)) await record.set(after);
}
