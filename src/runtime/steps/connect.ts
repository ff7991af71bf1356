// Learns what a run's endpoint is, once each time that the run is opened.
import { blocksOf, isMedia } from "../../core/blocks.ts";
import type { Ending } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import { unfitFor } from "../../model/endpoint.ts";
import { Retries } from "./retry.ts";
import type { Run } from "./run.ts";

/** Gives an ending if the run cannot go on with this endpoint. */
export async function connect(run: Run): Promise<Ending | undefined> {
  const { history, parts } = run;
  for (const retries = new Retries(run, run.signal); !run.connected; ) {
    const from = run.clock.elapsedMs;
    const answer = (await parts.model.discover?.(run.target, run.signal)) ?? { found: {} };
    if (run.halted) return run.halted;
    if ("failure" in answer) {
      const ending = await retries.after(answer.failure);
      run.stall.add(run.clock.elapsedMs - from, answer.failure);
      if (ending) return ending;
      continue;
    }
    const { found } = answer;
    if (canonical(found) !== canonical(history.discovered)) await run.record({ type: "endpoint", found });
    const media = blocksOf({ role: "user", content: history.asked.at(-1) ?? [] }).filter(isMedia);
    const reason = unfitFor(run.endpoint, parts.config, media);
    if (reason) return { outcome: "failed", cause: "unsupported", reason };
    run.connected = true;
    for (const warning of run.endpoint.warnings) run.notice(warning);
  }
  return undefined;
}
