// Finding runs' undo logs, and deleting them with their old bytes.

import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS } from "../platform/clock.ts";
import { namesIn, writePrivate } from "../platform/files.ts";
import { stateDir } from "../platform/paths.ts";
import { dropBytes } from "./bytes.ts";
import { UndoLog } from "./log.ts";

const LOOSE_DAYS = 30;

export const undoRoot = (state = stateDir()) => join(state, "undo");

/** `journal` says whether the run's is in the same state folder. Other stores' ids may repeat. */
export function logName({ id, at }: { id: string; at: number }, journal: "here" | "elsewhere"): string {
  return journal === "here" ? `runs/${id}` : `loose/${id}.${at}`;
}

export function logsIn(root: string, kind: "runs" | "loose"): UndoLog[] {
  return namesIn(join(root, kind)).map((name) => new UndoLog(root, `${kind}/${name}`));
}

export function discard(log: UndoLog): void {
  dropBytes(log);
  rmSync(log.dir, { recursive: true, force: true });
}

/** No journal's pruning takes these away, so they go by age. */
export function expiredLogs(root: string, idleMs = LOOSE_DAYS * DAY_MS): UndoLog[] {
  const before = Date.now() - Math.min(idleMs, LOOSE_DAYS * DAY_MS);
  return logsIn(root, "loose").filter((log) => {
    const made = statSync(log.dir, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return Math.max(made, log.changedAt(), log.changedAt("seen")) < before;
  });
}

export function expireDaily(root: string): void {
  const stamp = join(root, "expired");
  if (Math.abs(Date.now() - (statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0)) < DAY_MS) return;
  writePrivate(stamp, "");
  for (const log of expiredLogs(root)) discard(log);
}
