// The workflow: find the run a lease on a worker, and play the loop there. It is bundled alone, for Temporal's sandbox.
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
  LEASED,
  type Lease,
  type LeaseActivities,
  type Leased,
  type LeaseEnd,
  type StepActivities,
} from "./protocol.ts";

/** Temporal repeats nothing by itself. The run's own limits end an activity, and heartbeats show that it lives. */
const ONCE = { startToCloseTimeout: "365 days", retry: { maximumAttempts: 1 } } as const;
const LONG_HISTORY = 2000;
/** Leases lost in a row with no reply from the model between them. */
const MOST_SETBACKS = 8;

export async function toolhelmRun(runId: string, setbacks = 0): Promise<Ending["outcome"]> {
  const progress = { cancelled: false, setbacks };
  CancellationScope.current().cancelRequested.catch(() => {
    progress.cancelled = true;
  });
  let end: LeaseEnd = "moved";
  try {
    // A cancelled run still needs its steps, to stop its calls and record their results.
    end = await CancellationScope.nonCancellable(() => playLease(runId, progress));
  } catch (error) {
    const cause = error instanceof ActivityFailure ? error.cause : undefined;
    if ((cause instanceof ApplicationFailure && cause.nonRetryable) || ++progress.setbacks >= MOST_SETBACKS)
      throw error;
    if (progress.setbacks > 1) await sleep(Math.min(2 ** progress.setbacks * 500, 60_000));
  }
  if (progress.cancelled && (end === "moved" || end === "interrupted"))
    throw new CancelledFailure("Interrupted.");
  return end === "moved" ? continueAsNew<typeof toolhelmRun>(runId, progress.setbacks) : end;
}

async function playLease(
  runId: string,
  progress: { cancelled: boolean; setbacks: number },
): Promise<LeaseEnd> {
  const leaseId = uuid4();
  let leased: Leased | undefined;
  setHandler(defineSignal<Leased>(LEASED), (...given) => {
    if (given[0].id === leaseId) leased = given;
  });
  const end = proxyActivities<LeaseActivities>({ ...ONCE, heartbeatTimeout: "8s" }).seat(runId, leaseId);

  async function play(): Promise<LeaseEnd> {
    await condition(() => leased !== undefined || progress.cancelled);
    if (!leased) return "interrupted";
    const [lease, state] = leased;
    const activities = activitiesAt(lease);
    condition(() => progress.cancelled)
      .then(() => activities.interrupt(leaseId))
      .catch(() => {});
    const steps = stepsAt(lease, () =>
      executeChild(toolhelmTurns, { args: [lease], workflowId: `${runId}/${leaseId}` }),
    );
    try {
      const generate = async () => {
        const next = await steps.generate();
        progress.setbacks = 0;
        return next;
      };
      await activities.finish(leaseId, await loop(state, { ...steps, generate }));
    } catch (error) {
      // A worker that turned a step down is giving up the lease, and says why when it has.
      if (!(rootOf(error) instanceof ApplicationFailure)) throw error;
    }
    return end;
  }
  return Promise.race([end, play()]);
}

/** The later turns of a long run. Its parent cannot continue as new, since that would cost the run its lease. */
export async function toolhelmTurns(lease: Lease): Promise<Ending> {
  const steps = stepsAt(lease, () => continueAsNew<typeof toolhelmTurns>(lease));
  return loop(await steps.generate(), steps);
}

function activitiesAt({ queue }: Lease) {
  return proxyActivities<StepActivities>({
    ...ONCE,
    taskQueue: queue,
    scheduleToStartTimeout: "60s",
    heartbeatTimeout: "60s",
  });
}

/** Once the history is long, `rest` plays the run to its end, starting with the request that was due. */
function stepsAt(lease: Lease, rest: () => Promise<Ending>): Steps {
  const activities = activitiesAt(lease);
  return {
    async generate() {
      const { historyLength, continueAsNewSuggested } = workflowInfo();
      const long = continueAsNewSuggested || historyLength > LONG_HISTORY;
      return long ? { ...START, next: await rest() } : activities.ask(lease.id);
    },
    approve: () => activities.approve(lease.id),
    call: (id) => activities.call(lease.id, id),
    answer: () => activities.answer(lease.id),
    compact: () => activities.compact(lease.id),
  };
}

function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootOf(error.cause) : error;
}
