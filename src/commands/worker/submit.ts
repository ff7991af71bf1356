// Hands runs to the workers and waits for them. Every word travels through PostgreSQL.
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, WorkflowHandle } from "@temporalio/client";
import { type ErrorCode, ToolhelmError } from "../../core/errors.ts";
import type { RunResult } from "../../core/events.ts";
import type { Ending } from "../../core/facts.ts";
import { abortable } from "../../platform/abort.ts";
import { createRules } from "../../policy/rules.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { storedResult } from "../../store/result.ts";
import { inUse } from "../../store/store.ts";
import { hasHungUp } from "../../terminal/exit.ts";
import { say } from "../../terminal/print.ts";
import type { Drive, Runner, Workers } from "../shared/runner.ts";
import { withDatabase } from "../shared/store.ts";
import { discard, post } from "./inbox.ts";
import { WORKFLOW } from "./protocol.ts";
import { clientSdk, connect, type TemporalOptions, unreachable } from "./sdk.ts";

type Sdk = ReturnType<typeof clientSdk>;

const ACTIVITY_QUEUE = 2;
const CANCEL_POLL_MS = 1500;
const INTERRUPTED: Ending = { outcome: "interrupted", reason: "Interrupted." };

export async function withSubmitter<T>(
  options: TemporalOptions,
  work: (submitter: Submitter, store: PostgresStore) => Promise<T>,
): Promise<T> {
  const sdk = clientSdk();
  return withDatabase(options, async (store) => {
    const { namespace, queue } = options;
    const connection = await connect(options, (target) => sdk.Connection.connect(target));
    try {
      const { pollers } = await connection.workflowService
        .describeTaskQueue({ namespace, taskQueue: { name: queue }, taskQueueType: ACTIVITY_QUEUE })
        .catch((error) => Promise.reject(unreachable(options.temporal, error, "Check --namespace.")));
      if (pollers.length === 0)
        say(
          `! No worker is on the queue "${queue}". Runs wait until \`toolhelm worker\` starts one.`,
          "yellow",
        );
      return await work(new Submitter(sdk, new sdk.Client({ connection, namespace }), store, options), store);
    } finally {
      await connection.close();
    }
  });
}

export class Submitter implements Pick<Runner, "drive">, Workers {
  readonly #sdk: Sdk;
  readonly #client: Client;
  readonly #store: PostgresStore;
  readonly #options: TemporalOptions;

  constructor(sdk: Sdk, client: Client, store: PostgresStore, options: TemporalOptions) {
    [this.#sdk, this.#client, this.#store, this.#options] = [sdk, client, store, options];
  }

  /**
   * A run that is already with the workers is only waited for. Aborting `signal` cancels it, unless that is for a
   * hang-up. Then, and when `abandon` aborts, this throws and the run goes on.
   */
  async drive(id: string, options: Drive): Promise<RunResult> {
    const { signal, abandon, approve, elicit, onEvent, at: known, ...opening } = options;
    const { database } = this.#store;
    const workflow = this.#client.workflow.getHandle(id);
    // A malformed rule is named here, and never reaches Temporal's history in a worker's error.
    createRules(opening);
    const length = async () => ((await this.#store.ends(id))?.last.n ?? -1) + 1;
    const at = known ?? (await length());
    const [over, left] = [new AbortController(), new AbortController()];
    const leave = () => left.abort(abandon?.reason ?? signal?.reason);
    const cancel = () => (hasHungUp() ? leave() : void this.#cancel(workflow, over.signal).catch(() => {}));
    try {
      const joins = at > 0 && (await this.isRunning(id));
      if (!joins) {
        if (known === undefined && at > 0 && (await this.#store.isOpen(id))) throw inUse(id);
        // With no task, this is a resume of a run that is still queued, and has its task there.
        if (at > 0 || opening.message) await post(database, id, at, opening);
        await this.#client.workflow.start(WORKFLOW, {
          workflowId: id,
          taskQueue: this.#options.queue,
          args: [id],
          workflowIdConflictPolicy: "USE_EXISTING",
        });
      }
      signal?.addEventListener("abort", cancel);
      abandon?.addEventListener("abort", leave);
      if (abandon?.aborted) leave();
      else if (signal?.aborted) cancel();
      const ended = this.#failureOf(workflow, async () => discard(database, id, await length()));
      const failure = await abortable(ended, left.signal);
      // A workflow outlasts its run's end, by seconds if the worker dies just then.
      const wasOver = joins && !failure && !signal?.aborted && (await length()) === at;
      if (!wasOver) return await storedResult(this.#store, id, failure);
    } catch (error) {
      throw this.#explained(error);
    } finally {
      signal?.removeEventListener("abort", cancel);
      abandon?.removeEventListener("abort", leave);
      over.abort();
    }
    return this.drive(id, options);
  }

  async isRunning(id: string): Promise<boolean> {
    return (await this.#queueOf(id)) !== undefined;
  }

  async cancel(id: string): Promise<void> {
    const [workflow, over] = [this.#client.workflow.getHandle(id), new AbortController()];
    if (await this.isRunning(id)) {
      this.#cancel(workflow, over.signal).catch(() => {});
      await workflow.result().catch(() => {});
      over.abort();
    }
    await discard(this.#store.database, id, 2 ** 31 - 1);
  }

  async reclaim(id: string): Promise<void> {
    const queue = await this.#queueOf(id);
    if (queue === undefined || queue === this.#options.queue || (await this.#store.isOpen(id))) return;
    // It may have ended just now.
    await this.#client.workflow
      .getHandle(id)
      .terminate("Moved to another queue.")
      .catch(() => {});
  }

  /** Undefined unless its workflow is running. */
  async #queueOf(id: string): Promise<string | undefined> {
    try {
      const { status, taskQueue } = await this.#client.workflow.getHandle(id).describe();
      return status.name === "RUNNING" ? taskQueue : undefined;
    } catch (error) {
      if (error instanceof this.#sdk.WorkflowNotFoundError) return undefined;
      throw this.#explained(error);
    }
  }

  /** It takes a worker to act on a cancellation, so a run that none has is ended from here. */
  async #cancel(workflow: WorkflowHandle, signal: AbortSignal): Promise<void> {
    await workflow.cancel();
    do await sleep(CANCEL_POLL_MS, undefined, { signal });
    while (await this.#store.isOpen(workflow.workflowId));
    await workflow.terminate("Interrupted.");
  }

  /** Waits for the workflow. If it ends well, the run's ending is in the journal. */
  async #failureOf(workflow: WorkflowHandle, cleanUp: () => Promise<void>): Promise<Ending | undefined> {
    const { WorkflowFailedError, ActivityFailure, ApplicationFailure, CancelledFailure, TerminatedFailure } =
      this.#sdk;
    try {
      await workflow.result();
      return undefined;
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw error;
      await cleanUp();
      const cause = error.cause instanceof ActivityFailure ? error.cause.cause : error.cause;
      if (cause instanceof CancelledFailure || cause instanceof TerminatedFailure) return INTERRUPTED;
      if (cause instanceof ApplicationFailure && cause.nonRetryable)
        throw new ToolhelmError(cause.type as ErrorCode, cause.message);
      return { outcome: "failed", reason: `The workers gave up on this run: ${cause?.message}` };
    }
  }

  #explained(error: unknown): unknown {
    const { ServiceError, WorkflowNotFoundError, isGrpcServiceError } = this.#sdk;
    if (error instanceof WorkflowNotFoundError) {
      return new ToolhelmError(
        "servers",
        `Temporal at ${this.#options.temporal} no longer knows run ${error.workflowId}, as after a restart without its state. What was recorded is safe in PostgreSQL: resume the run, or run the batch again.`,
      );
    }
    if (!(error instanceof ServiceError) && !isGrpcServiceError(error)) return error;
    return unreachable(
      this.#options.temporal,
      error,
      "Runs that were submitted go on: resume them, or run the batch again.",
    );
  }
}
