// The one place that wires the parts together.
import { EventEmitter, on } from "node:events";
import { loadConfig } from "../config/load.ts";
import type { ConfigInput } from "../config/schema.ts";
import type { Config } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { AgentEvent, RunResult } from "../core/events.ts";
import type { Flags } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import { loop } from "../core/loop.ts";
import { Pool, type PoolOptions } from "../mcp/pool.ts";
import { openServer } from "../mcp/server.ts";
import { AnthropicModel } from "../model/anthropic.ts";
import type { AnthropicClient } from "../model/client.ts";
import type { Model } from "../model/model.ts";
import { Redactor } from "../policy/redact.ts";
import { FileStore } from "../store/file-store.ts";
import { findRun } from "../store/find.ts";
import { MemoryStore } from "../store/memory-store.ts";
import { newRunId, type Store } from "../store/store.ts";
import { isTracing, traced } from "../tracing/active.ts";
import { begin, type Opening, type UserMessage } from "./steps/begin.ts";
import { callServer, settle } from "./steps/call.ts";
import type { Outcome } from "./steps/outcomes.ts";
import { type Hooks, type Parts, Run } from "./steps/run.ts";
import { stepsOf } from "./steps/steps.ts";

export interface AgentOptions extends Pick<Hooks, "signal" | "approve" | "elicit" | "onEvent"> {
  /** Your own Anthropic client: in place of the one that the config describes. */
  client?: AnthropicClient;
  /** The folder that relative paths in a config object start from. The default is the working directory. */
  dir?: string;
}

/** Each hook here takes the place of the agent's own, for this run. */
export interface RunOptions extends Omit<Opening, "message">, Omit<Hooks, "budget" | "meta"> {}

export interface Agent {
  /** Runs one task. However it ends, that is the result; only misuse, bugs and broken storage throw. */
  run(task: UserMessage, options?: RunOptions): Promise<RunResult>;
  /** Runs one task and gives its events, of which the last is `end`. Leaving the loop early interrupts it. */
  stream(task: UserMessage, options?: RunOptions): AsyncIterable<AgentEvent>;
  /** Goes on with a stopped, paused, killed or finished run. `id` may be "last". */
  resume(id: string, message?: UserMessage, options?: RunOptions): Promise<RunResult>;
  resume(id: string, options: RunOptions & { message?: UserMessage }): Promise<RunResult>;
  /** Interrupts any runs in flight and stops the servers. */
  close(): Promise<void>;
}

/** Parts that a front end may swap. */
export interface HostOptions extends AgentOptions, Partial<Pick<Parts, "throttle" | "transient">> {
  store?: Store;
  model?: Model;
  openServer?: PoolOptions["open"];
  /** False for a config that is used once, whose servers' tools are not worth remembering. */
  remember?: boolean;
}

export interface DriveOptions extends Opening, Hooks {
  /** Give the run its own copy of each server that is not `shared`. */
  isolate?: boolean;
  /** A fork of the agent's servers to use instead, which the caller keeps between drives and closes. */
  servers?: Pool;
}

/** `config` is a path, or the settings themselves. Servers start with the first run. */
export function createAgent(config?: string | ConfigInput, options: AgentOptions = {}): Agent {
  return new Host(loadConfig(config, { dir: options.dir }), options);
}

/** An agent, with the further handles that the front ends need. */
export class Host implements Agent {
  readonly parts: Parts;
  readonly #options: HostOptions;
  readonly #running = new Map<Run, Promise<unknown>>();
  #closed = false;
  #hasRun = false;

  constructor(config: Config, options: HostOptions = {}) {
    const redactor = new Redactor(config.secrets);
    const onSecret = (value: string, name: string) => redactor.add(value, name);
    this.#options = options;
    this.parts = {
      config,
      redactor,
      store: options.store ?? new FileStore(),
      model: options.model ?? new AnthropicModel(config, options.client),
      throttle: options.throttle ?? { notBefore: 0 },
      transient: options.transient,
      servers: new Pool(config.servers, {
        open: options.openServer ?? ((server) => openServer(server, { onSecret, tracing: isTracing() })),
        clean: (value) => redactor.clean(value),
        remember: options.remember ?? !options.model,
      }),
    };
  }

  run(task: UserMessage, options: RunOptions = {}): Promise<RunResult> {
    return this.drive(newRunId(), { ...options, message: task });
  }

  async resume(id: string, second?: UserMessage | RunOptions, options?: RunOptions): Promise<RunResult> {
    const { config, store } = this.parts;
    const header = await findRun(store, id, (run) => run.config === config.path && run.dir === config.dir);
    const given = typeof second === "string" || Array.isArray(second) ? { message: second } : second;
    return this.drive(header.id, { ...options, ...given });
  }

  async *stream(task: UserMessage, options: RunOptions = {}): AsyncIterable<AgentEvent> {
    const [bus, left] = [new EventEmitter(), new AbortController()];
    const events = on(bus, "event", { close: ["close"] });
    const outer = options.signal ?? this.#options.signal;
    const onEvent = (event: AgentEvent) => {
      (options.onEvent ?? this.#options.onEvent)?.(event);
      bus.emit("event", event);
    };
    const signal = outer ? AbortSignal.any([outer, left.signal]) : left.signal;
    const running = this.run(task, { ...options, signal, onEvent });
    const close = () => bus.emit("close");
    running.then(close, close);
    try {
      for await (const [event] of events) yield event as AgentEvent;
    } finally {
      left.abort();
      await running;
    }
  }

  /** Starts the run `id`, or goes on with it if it is on record. */
  async drive(id: string, options: DriveOptions): Promise<RunResult> {
    // Runs in flight would wait with this one, so failed servers get a new try only between runs.
    if (this.#running.size === 0 && this.#hasRun) this.parts.servers.revive();
    const own = options.isolate ? this.parts.servers.fork() : undefined;
    const servers = own ?? options.servers ?? this.parts.servers;
    try {
      return await this.#withRun({ ...this.parts, servers }, id, options, (run) => {
        const work = async () => {
          await begin(run, options);
          return run.finish(await loop(run.state(), stepsOf(run)));
        };
        return traced(work, ({ inRun }) => inRun(run, work));
      });
    } finally {
      await own?.close();
    }
  }

  /** Calls `server.tool` for a person who typed the call, which is its approval. Deny rules still hold. */
  call(name: string, input: JsonObject, options: Flags & Hooks = {}): Promise<Outcome> {
    const parts = { ...this.parts, store: new MemoryStore() };
    return this.#withRun(parts, "call", { ...options, approve: () => "once" }, async (run) => {
      await begin(run, { ...options, message: name });
      const call = { id: "call", name, input };
      return settle(run, call, () => callServer(run, call));
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const run of this.#running.keys()) run.interrupt();
    await Promise.allSettled(this.#running.values());
    await this.parts.servers.close();
  }

  async #withRun<T>(parts: Parts, id: string, hooks: Hooks, work: (run: Run) => Promise<T>): Promise<T> {
    const own = this.#options;
    const {
      signal = own.signal,
      approve = own.approve,
      elicit = own.elicit,
      onEvent = own.onEvent,
      budget,
      meta,
    } = hooks;
    const run = await Run.open(parts, id, { signal, approve, elicit, onEvent, budget, meta });
    const closed = new ToolhelmError("usage", "This agent is closed. Make a new one with createAgent.");
    const done = (this.#closed ? Promise.reject(closed) : work(run)).finally(() => {
      this.#running.delete(run);
      this.#hasRun = true;
      return run.close();
    });
    this.#running.set(run, done);
    return done;
  }
}
