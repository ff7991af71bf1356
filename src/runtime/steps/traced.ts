// Puts a run's work in spans. While tracing is off, each function here only does the work given.
import type { Steps } from "../../core/loop.ts";
import { isTracing, spans } from "../../tracing/active.ts";
import type { Run } from "./run.ts";

/** Does `work`. If tracing is on, `wrap` does it instead, inside a span. */
export function traced<T>(
  work: () => Promise<T>,
  wrap: (spans: typeof import("./spans.ts")) => Promise<T>,
): Promise<T> {
  return (
    spans()
      ?.then(() => import("./spans.ts"))
      .then(wrap) ?? work()
  );
}

/** Puts each step in its run's trace, also where a step is run by itself, in a process that did not start the run. */
export function tracedSteps(run: Run, steps: Steps): Steps {
  if (!isTracing()) return steps;
  const step = <T>(work: () => Promise<T>) => traced(work, ({ inStep }) => inStep(run, work));
  return {
    generate: () => step(steps.generate),
    approve: () => step(steps.approve),
    call: (id) => step(() => steps.call(id)),
    answer: () => step(steps.answer),
    compact: () => step(() => traced(steps.compact, ({ inCompaction }) => inCompaction(steps.compact))),
  };
}
