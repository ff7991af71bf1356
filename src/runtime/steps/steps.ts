// The loop's steps, bound to one open run.
import type { Steps } from "../../core/loop.ts";
import { compact } from "./compact.ts";
import { generate } from "./generate.ts";
import { answer, approve, call } from "./round.ts";
import type { Run } from "./run.ts";
import { afterScript } from "./script.ts";
import { tracedSteps } from "./traced.ts";

export function stepsOf(run: Run): Steps {
  run.setAlarm();
  return tracedSteps(run, {
    generate: () => afterScript(run, () => generate(run)),
    approve: () => approve(run),
    call: (id) => call(run, id),
    answer: () => answer(run),
    compact: () => compact(run),
  });
}
