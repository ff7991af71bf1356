// Writes journals directly, for runs that are too many, too long or too old to make for real.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { advance, NO_USAGE, START } from "../../src/core/state.ts";
import { batchOf } from "../../src/store/batches.ts";

/** `facts` follow the header. With no `ending`, the run was killed. */
export function storeRun(place, id, { facts = [], ending = undefined, at = Date.now() } = {}) {
  const header = { type: "run", version: 1, id, title: `Task ${id}`, dir: place.dir };
  const all = [header, ...facts].map((fact, n) => ({ n, at, ms: 0, ...fact }));
  if (ending)
    all.push({ n: all.length, at, ms: 0, type: "end", ending, totals: all.reduce(advance, START).totals });
  const path = join(place.state, batchOf(id) ? `batches/${batchOf(id)}` : "runs", `${id}.jsonl`);
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, all.map((fact) => `${JSON.stringify(fact)}\n`).join(""));
  return path;
}

export function reply(content, more = {}) {
  return {
    type: "reply",
    model: "m",
    content,
    stop: "tool_use",
    usage: NO_USAGE,
    costUsd: 0.25,
    keep: true,
    next: "calls",
    ...more,
  };
}
