// The loop's steps, bound to one open run.
import type { Steps } from "../../core/loop.ts";
import { tracedSteps } from "../../tracing/active.ts";
import { compact } from "./compact.ts";
import { ask } from "./generate.ts";
import { answer, approve, call } from "./round.ts";
import type { Run } from "./run.ts";

export function stepsOf(run: Run): Steps {
  run.setAlarm();
  return tracedSteps(run, {
    ask: () => ask(run),
    approve: () => approve(run),
    call: (id) => call(run, id),
    answer: () => answer(run),
    compact: () => compact(run),
  });
}
