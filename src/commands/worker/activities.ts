// Offers the leases and their steps as Temporal activities.

import { messageOf, ToolhelmError } from "../../core/errors.ts";
import type { Redactor } from "../../policy/redact.ts";
import { say } from "../../terminal/print.ts";
import type { Leases } from "./leases.ts";
import {
  LEASED,
  type LeaseActivities,
  type Leased,
  type LeaseSteps,
  type StepActivities,
} from "./protocol.ts";
import type { WorkerSdk } from "./sdk.ts";

const HEARTBEAT_MS = 1000;

export function activitiesOf(
  { activity }: WorkerSdk,
  leases: Leases,
  { queue, redactor }: { queue: string; redactor: Redactor },
): { shared: LeaseActivities; own: StepActivities } {
  const { ApplicationFailure, Context } = activity;

  async function beating<T>(work: () => Promise<T>): Promise<T> {
    const context = Context.current();
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    return work().finally(() => clearInterval(timer));
  }

  /** A bug's message may quote anything, so it goes to the worker's log and not to Temporal. */
  function failure(runId: string, error: unknown) {
    const known = error instanceof ToolhelmError ? error : undefined;
    const text = redactor.clean(known?.message ?? (error as Error).stack ?? messageOf(error));
    say(`Run ${runId}: ${text}`, "red");
    return ApplicationFailure.create({
      message: known ? text : "A worker failed unexpectedly. Its log says why.",
      type: known?.code ?? "bug",
      nonRetryable: known !== undefined && !["storage", "busy"].includes(known.code),
    });
  }

  const step =
    <Args extends unknown[], T>(pick: (steps: LeaseSteps) => (...args: Args) => Promise<T>) =>
    async (leaseId: string, ...args: Args): Promise<T> => {
      const refuse = (): never => {
        throw ApplicationFailure.create({ message: "The run is leaving this worker.", type: "moved" });
      };
      const run = leases.get(leaseId);
      if (!run || run.isOver) return refuse();
      // The lease reports whatever a step throws.
      return beating(() => run.perform(() => pick(run.steps)(...args))).catch(refuse);
    };

  return {
    shared: {
      seat(runId, leaseId) {
        const { client, info, cancellationSignal: leave } = Context.current();
        const workflow = client.workflow.getHandle(runId, info.workflowExecution?.runId);
        return beating(() =>
          leases.take({
            runId,
            leaseId,
            leave,
            onLeased: (state) => workflow.signal<Leased>(LEASED, { id: leaseId, queue }, state),
          }),
        ).catch((error) => Promise.reject(failure(runId, error)));
      },
    },
    own: {
      ask: step((steps) => steps.generate),
      approve: step((steps) => steps.approve),
      call: step((steps) => steps.call),
      answer: step((steps) => steps.answer),
      compact: step((steps) => steps.compact),
      // Also for a run that is leaving, and waits only for a call to finish.
      interrupt: async (leaseId) => leases.get(leaseId)?.steps.interrupt(),
      finish: step((steps) => steps.finish),
    },
  };
}
