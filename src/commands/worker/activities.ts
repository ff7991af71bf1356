// Offers the seats and their steps as Temporal activities.

import { messageOf, ToolhelmError } from "../../core/errors.ts";
import type { Redactor } from "../../policy/redact.ts";
import { say } from "../../terminal/print.ts";
import type { Seats } from "./leases.ts";
import { SEATED, type SeatActivities, type Seated, type SeatSteps, type StepActivities } from "./protocol.ts";
import type { WorkerSdk } from "./sdk.ts";

const HEARTBEAT_MS = 1000;

export function activitiesOf(
  { activity }: WorkerSdk,
  seats: Seats,
  { queue, redactor }: { queue: string; redactor: Redactor },
): { shared: SeatActivities; own: StepActivities } {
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
      nonRetryable: known !== undefined && known.code !== "storage",
    });
  }

  const step =
    <Args extends unknown[], T>(pick: (steps: SeatSteps) => (...args: Args) => Promise<T>) =>
    async (seatId: string, ...args: Args): Promise<T> => {
      const refuse = (): never => {
        throw ApplicationFailure.create({ message: "The run is leaving this worker.", type: "moved" });
      };
      const stay = seats.get(seatId);
      if (!stay || stay.isOver) return refuse();
      // The seat reports whatever a step throws.
      return beating(() => stay.perform(() => pick(stay.steps)(...args))).catch(refuse);
    };

  return {
    shared: {
      seat(runId, seatId) {
        const { client, info, cancellationSignal: leave } = Context.current();
        const workflow = client.workflow.getHandle(runId, info.workflowExecution?.runId);
        return beating(() =>
          seats.seat({
            runId,
            seatId,
            leave,
            onSeated: (state) => workflow.signal<Seated>(SEATED, { id: seatId, queue }, state),
          }),
        ).catch((error) => Promise.reject(failure(runId, error)));
      },
    },
    own: {
      ask: step((steps) => steps.ask),
      approve: step((steps) => steps.approve),
      call: step((steps) => steps.call),
      answer: step((steps) => steps.answer),
      compact: step((steps) => steps.compact),
      // Also for a run that is leaving, and waits only for a call to finish.
      interrupt: async (seatId) => seats.get(seatId)?.steps.interrupt(),
      finish: step((steps) => steps.finish),
    },
  };
}
