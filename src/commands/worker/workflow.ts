// The workflow: find the run a seat on a worker, and play the loop there. It is bundled alone, for Temporal's sandbox.
import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  defineSignal,
  executeChild,
  proxyActivities,
  setHandler,
  sleep,
  uuid4,
  workflowInfo,
} from "@temporalio/workflow";
import type { Ending } from "../../core/facts.ts";
import { loop, type Steps } from "../../core/loop.ts";
import { START } from "../../core/state.ts";
import {
  type Parting,
  SEATED,
  type Seat,
  type SeatActivities,
  type Seated,
  type StepActivities,
} from "./protocol.ts";

/** Temporal repeats nothing by itself. The run's own limits end an activity, and heartbeats show that it lives. */
const ONCE = { startToCloseTimeout: "365 days", retry: { maximumAttempts: 1 } } as const;
const LONG_HISTORY = 2000;
/** Seats lost in a row with no reply from the model between them. */
const MOST_SETBACKS = 8;

export async function toolhelmRun(runId: string, setbacks = 0): Promise<Ending["outcome"]> {
  const stay = { cancelled: false, setbacks };
  CancellationScope.current().cancelRequested.catch(() => {
    stay.cancelled = true;
  });
  let parting: Parting = "moved";
  try {
    // A cancelled run still needs its steps, to stop its calls and record their results.
    parting = await CancellationScope.nonCancellable(() => sit(runId, stay));
  } catch (error) {
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if ((cause instanceof ApplicationFailure && cause.nonRetryable) || ++stay.setbacks >= MOST_SETBACKS)
      throw error;
    if (stay.setbacks > 1) await sleep(Math.min(2 ** stay.setbacks * 500, 60_000));
  }
  if (stay.cancelled && (parting === "moved" || parting === "interrupted"))
    throw new CancelledFailure("Interrupted.");
  return parting === "moved" ? continueAsNew<typeof toolhelmRun>(runId, stay.setbacks) : parting;
}

async function sit(runId: string, stay: { cancelled: boolean; setbacks: number }): Promise<Parting> {
  const seatId = uuid4();
  let seated: Seated | undefined;
  setHandler(defineSignal<Seated>(SEATED), (...given) => {
    if (given[0].id === seatId) seated = given;
  });
  const parting = proxyActivities<SeatActivities>({ ...ONCE, heartbeatTimeout: "8s" }).seat(runId, seatId);

  async function play(): Promise<Parting> {
    await condition(() => seated !== undefined || stay.cancelled);
    if (!seated) return "interrupted";
    const [seat, state] = seated;
    const activities = activitiesAt(seat);
    condition(() => stay.cancelled)
      .then(() => activities.interrupt(seatId))
      .catch(() => {});
    const steps = stepsAt(seat, () =>
      executeChild(toolhelmTurns, { args: [seat], workflowId: `${runId}/${seatId}` }),
    );
    try {
      const ask = async () => {
        const next = await steps.ask();
        stay.setbacks = 0;
        return next;
      };
      await activities.finish(seatId, await loop(state, { ...steps, ask }));
    } catch (error) {
      // A worker that turned a step down is giving up the seat, and says why when it has.
      if (!(rootOf(error) instanceof ApplicationFailure)) throw error;
    }
    return parting;
  }
  return Promise.race([parting, play()]);
}

/** The later turns of a long run. Its parent cannot continue as new, since that would cost the run its seat. */
export async function toolhelmTurns(seat: Seat): Promise<Ending> {
  const steps = stepsAt(seat, () => continueAsNew<typeof toolhelmTurns>(seat));
  return loop(await steps.ask(), steps);
}

function activitiesAt({ queue }: Seat) {
  return proxyActivities<StepActivities>({
    ...ONCE,
    taskQueue: queue,
    scheduleToStartTimeout: "60s",
    heartbeatTimeout: "60s",
  });
}

/** Once the history is long, `rest` plays the run to its end, starting with the request that was due. */
function stepsAt(seat: Seat, rest: () => Promise<Ending>): Steps {
  const activities = activitiesAt(seat);
  return {
    async ask() {
      const { historyLength, continueAsNewSuggested } = workflowInfo();
      const long = continueAsNewSuggested || historyLength > LONG_HISTORY;
      return long ? { ...START, next: await rest() } : activities.ask(seat.id);
    },
    approve: () => activities.approve(seat.id),
    call: (id) => activities.call(seat.id, id),
    answer: () => activities.answer(seat.id),
    compact: () => activities.compact(seat.id),
  };
}

function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootOf(error.cause) : error;
}
