// The `worker` command: carries out runs from a Temporal task queue until it is told to stop.
import { randomUUID } from "node:crypto";
import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/types.ts";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import type { AgentEvent } from "../../core/events.ts";
import { plural } from "../../core/text.ts";
import { Throttle } from "../../model/throttle.ts";
import { digest } from "../../platform/paths.ts";
import { createRules } from "../../policy/rules.ts";
import type { Host } from "../../runtime/agent.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { sharedWait } from "../../store/shared-wait.ts";
import { printJson, say } from "../../terminal/print.ts";
import { eventLine, footer } from "../../terminal/report.ts";
import { catalogOf, withHost } from "../shared/host.ts";
import { type AgentFlagOptions, flagsOf } from "../shared/options.ts";
import { type Capacity, runsAtOnce } from "../shared/runner.ts";
import { withDatabase } from "../shared/store.ts";
import { activitiesOf } from "./activities.ts";
import { workflowBundle } from "./bundle.ts";
import { databaseWorks, modelWorks } from "./checks.ts";
import { Health } from "./health.ts";
import { Leases } from "./leases.ts";
import { connect, type TemporalOptions, unreachable, type WorkerSdk, workerSdk } from "./sdk.ts";

export interface WorkerOptions extends AgentFlagOptions, TemporalOptions, Capacity {
  health?: string;
}

/** Steps are bounded by the leases, so their own bound only needs to be out of the way. */
const MOST_STEPS = 10_000;
const TEMPORAL_MS = 5000;
/** Counting tokens is free, but has a rate limit of its own. */
const MODEL_GOOD_FOR_MS = 15_000;

export async function worker(options: WorkerOptions): Promise<number> {
  const sdk = workerSdk();
  if (!options.temporal)
    throw new ToolhelmError("usage", "Say which server to join, as in --temporal localhost:7233.");
  const config = configOf(options);
  const health = new Health(options.signal);
  if (options.health !== undefined) await health.listen(options.health);
  await withDatabase(options, (store) =>
    // Told to stop, a worker hands its runs on, and does not interrupt them.
    withHost(options, (host) => serve(sdk, host, store, health, options), {
      config,
      store,
      remember: false,
      signal: undefined,
      // The workers of a queue have one config, and so one account.
      throttle: new Throttle((model) =>
        sharedWait(
          store.records,
          `waits/${digest(JSON.stringify([options.namespace, options.queue, model]))}`,
        ),
      ),
    }),
  );
  if (options.json) printJson({ outcome: "done", exitCode: 0 });
  return 0;
}

/** A worker's rules join its config's, which a submitter's flags never outrank. */
function configOf({ config: path, model, provider, allow = [], deny = [] }: WorkerOptions): Config {
  const config = loadConfig(path);
  const own = config.permissions;
  const permissions = { ...own, allow: [...own.allow, ...allow], deny: [...own.deny, ...deny] };
  // A malformed rule stops the worker now, and not each run later.
  createRules(permissions);
  return { ...config, permissions, model: model ?? config.model, provider: provider ?? config.provider };
}

async function serve(
  sdk: WorkerSdk,
  host: Host,
  store: PostgresStore,
  health: Health,
  options: WorkerOptions,
) {
  const { parts } = host;
  const { signal, namespace } = options;
  const clean = (text: string) => parts.redactor.clean(text);
  sdk.Runtime.install({
    shutdownSignals: [],
    logger: new sdk.DefaultLogger("ERROR", ({ message }) => say(`Temporal: ${message}`, "red")),
    telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" }, forward: {} } },
  });
  const connection = await connect(options, (target) => sdk.NativeConnection.connect(target));
  // A worker that could only fail must not take runs from those that work.
  const [{ unusable }] = await Promise.all([
    catalogOf(host, signal),
    modelWorks(host, options).catch((error) => {
      signal.throwIfAborted();
      const cause = clean(messageOf(error));
      if (error instanceof ToolhelmError) throw new ToolhelmError(error.code, cause);
      say(`! The model does not answer, but may by the time that a run needs it. ${cause}`, "yellow");
    }),
  ]);
  if (unusable) throw new ToolhelmError("servers", `${unusable} \`toolhelm check\` shows more.`);

  const concurrency = runsAtOnce(parts.config, options);
  const queue = `${options.queue}@${randomUUID()}`;
  const leases = new Leases({ host, store, ceilings: flagsOf(options), stopping: signal, onEvent: logger() });
  const activities = activitiesOf(sdk, leases, { queue, redactor: parts.redactor });
  const common = { connection, namespace, maxHeartbeatThrottleInterval: "2s" } as const;
  const bundle = await workflowBundle(sdk);
  const [shared, own] = await Promise.all([
    sdk.Worker.create({
      ...common,
      taskQueue: options.queue,
      workflowBundle: bundle,
      activities: activities.shared,
      maxConcurrentActivityTaskExecutions: concurrency,
      // This is how long a run waits on a worker that has died before another takes its workflow.
      stickyQueueScheduleToStartTimeout: "3s",
    }),
    sdk.Worker.create({
      ...common,
      taskQueue: queue,
      activities: activities.own,
      maxConcurrentActivityTaskExecutions: MOST_STEPS,
    }),
  ]).catch((error) => Promise.reject(unreachable(options.temporal, error, "Check --namespace.")));

  const temporalWorks = () =>
    connection.withDeadline(Date.now() + TEMPORAL_MS, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
  health.watch(
    {
      temporal: { run: temporalWorks },
      database: { run: () => databaseWorks(store) },
      model: { run: () => modelWorks(host, options), goodForMs: MODEL_GOOD_FOR_MS },
    },
    clean,
  );
  say(
    `Taking up to ${plural(concurrency, "run")} at once from the queue "${options.queue}" at ${options.temporal}.`,
  );
  // Stopping the shared queue tells each lease to leave. Their steps are served until the last has.
  const stopped = new Promise<void>((resolve) => {
    signal.addEventListener("abort", () => resolve());
    if (signal.aborted) resolve();
  }).then(() =>
    say("Handing runs on once their requests and calls are done. A second signal stops at once."),
  );
  await own
    .runUntil(shared.runUntil(stopped))
    .catch((error) =>
      Promise.reject(unreachable(options.temporal, error, "Other workers take over its runs.")),
    );
  await connection.close();
}

/** A line for each run that ends, and each notice once. */
function logger(): (event: AgentEvent) => void {
  const seen = new Set<string>();
  return (event) => {
    if (event.type === "end") say(footer(event.result), "dim");
    if (event.type !== "notice" || seen.has(event.text)) return;
    if (seen.size >= 1000) seen.clear();
    seen.add(event.text);
    process.stderr.write(`${eventLine(event)}\n`);
  };
}
