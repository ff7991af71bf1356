// Where a batch's runs are carried out. This is the runner for one machine.

import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/types.ts";
import type { RunResult } from "../../core/events.ts";
import { AnthropicModel } from "../../model/anthropic.ts";
import type { Model } from "../../model/model.ts";
import type { CallerHooks, Hooks, Opening } from "../../runtime/options.ts";
import type { Store } from "../../store/store.ts";
import type { Submissions } from "../../store/submissions.ts";
import { say } from "../../terminal/print.ts";
import type { StartRounds } from "./batch-api.ts";
import { withHost } from "./host.ts";
import type { AgentFlagOptions } from "./options.ts";

export interface Drive extends Opening, CallerHooks, Pick<Hooks, "seat"> {
  /** The journal's length when the caller decided on this. If a worker has since ended the run, that stands. */
  at?: number;
  /** Stops the waiting for a run that is elsewhere, and not the run. */
  abandon?: AbortSignal;
}

export interface Workers {
  /** Waits until it has stopped. */
  cancel(id: string): Promise<void>;
  /** Takes it off any other queue that it waits on. */
  reclaim(id: string): Promise<void>;
}

export interface Runner {
  /** Set if its runs are elsewhere, and outlive this process. */
  remote?: Workers;
  concurrency: number;
  /** Starts the run, or goes on with it. */
  drive(id: string, options: Drive): Promise<RunResult>;
  /** Resolves once the API has begun a reply, from when the prompt's prefix is in its cache. */
  warm?: Promise<void>;
  /** Set if its requests go by Message Batch. */
  startRounds?: StartRounds;
  /** Waits for the Message Batches that no run wants any more. */
  collectRest?(submissions: Submissions): Promise<void>;
}

export interface Capacity {
  concurrency: number;
  maxServers: number;
}

export async function withLocalRunner<T>(
  options: AgentFlagOptions & Capacity & { batchApi?: boolean },
  store: Store,
  work: (runner: Runner) => Promise<T>,
): Promise<T> {
  const config = loadConfig(options.config);
  const concurrency = runsAtOnce(config, options);
  const room = { concurrency, withServers: mostWithServers(config, options.maxServers) };
  const startRounds = options.batchApi
    ? await (await import("./batch-api.ts")).prepareRounds(config, options, room)
    : undefined;
  const api = new AnthropicModel(config);
  let onStart = () => {};
  const warm = new Promise<void>((resolve) => {
    onStart = resolve;
  });
  const model: Model = {
    discover: (target, signal) => api.discover(target, signal),
    batches: () => api.batches(),
    countTokens: (request, signal) => api.countTokens(request, signal),
    send: (request, listeners) => api.send(request, { onStart, ...listeners }),
  };
  return withHost(
    options,
    (host) =>
      work({
        concurrency,
        startRounds,
        collectRest: async (submissions) =>
          (await import("./batch-api.ts")).collectRest(submissions, config, options.signal),
        drive: (id, drive) => host.drive(id, { isolate: true, ...drive }),
        warm,
      }),
    { config, store, model },
  );
}

const ownServers = ({ servers }: Config) =>
  servers.filter(({ shared, launch }) => !shared && launch.transport === "stdio");

function mostWithServers(config: Config, maxServers: number): number {
  return Math.max(1, Math.floor(maxServers / ownServers(config).length));
}

/** Any run may start a process for each server that is not shared, and a thousand would sink the machine. */
export function runsAtOnce(config: Config, { concurrency, maxServers }: Capacity): number {
  const most = mostWithServers(config, maxServers);
  if (concurrency <= most) return concurrency;
  const names = ownServers(config)
    .map(({ name }) => `"${name}"`)
    .join(", ");
  say(
    `! Running ${most} at once, not ${concurrency}: each run may start its own ${names}, and --max-servers is ${maxServers}. Raise that, or set "shared": true on a server that keeps nothing between calls.`,
    "yellow",
  );
  return most;
}
