// An agent: a config, with the model, store and servers that its sessions share.
import { loadConfig, withServers } from "../config/load.ts";
import type { ConfigInput } from "../config/schema.ts";
import type { Config } from "../config/types.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { AgentEvent, RunResult } from "../core/events.ts";
import type { Flags, Header } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import type { Outcome } from "../core/outcomes.ts";
import type { Pool } from "../mcp/pool.ts";
import { AnthropicModel } from "../model/anthropic.ts";
import type { Model } from "../model/model.ts";
import { Throttle } from "../model/throttle.ts";
import { Pins } from "../policy/pins.ts";
import { Policy } from "../policy/policy.ts";
import { Redactor } from "../policy/redact.ts";
import { headerOf, lastRun, storedId } from "../store/find.ts";
import { agentDigest } from "../store/keyed-digest.ts";
import { localStore } from "../store/local-store.ts";
import { MemoryStore } from "../store/memory-store.ts";
import { checkRunId, newRunId, type Store } from "../store/store.ts";
import { userRunId } from "../store/user-ids.ts";
import {
  AGENT_OPTIONS,
  type AgentOptions,
  checkOptions,
  type Hooks,
  type Opening,
  RUN_OPTIONS,
  type RunOptions,
  SESSION_OPTIONS,
  type SessionOptions,
  type UserMessage,
} from "./options.ts";
import { anonymousPool, poolOf, SessionServers, withFences } from "./servers.ts";
import { OpenSession, type Session } from "./session.ts";
import type { Parts } from "./steps/run.ts";
import { withUndoLock } from "./undo-lock.ts";

export interface Agent {
  /** Opens a run, new or not, for as many messages as you like. Close it when you are done. */
  session(options?: SessionOptions): Promise<Session>;
  /** Runs one task in a new session. */
  run<Output = unknown>(task: UserMessage, options?: RunOptions<Output>): Promise<RunResult<Output>>;
  /** The same, as events of which the last is `end`. Leaving the loop early interrupts it. */
  stream<Output = unknown>(
    task: UserMessage,
    options?: RunOptions<Output>,
  ): AsyncIterable<AgentEvent<Output>>;
  /** Goes on with a stopped, paused, killed or finished run that is no user's. `id` may be "last". */
  resume<Output = unknown>(
    id: string,
    message?: UserMessage,
    options?: RunOptions<Output>,
  ): Promise<RunResult<Output>>;
  resume<Output = unknown>(
    id: string,
    options: RunOptions<Output> & { message?: UserMessage },
  ): Promise<RunResult<Output>>;
  /** Closes its sessions and stops the servers. */
  close(): Promise<void>;
}

/** Parts that a command may swap. */
export interface HostOptions
  extends AgentOptions,
    Partial<Pick<Parts, "throttle" | "transient" | "records">> {
  model?: Model;
  /** False for a config that is used once, whose servers' tools are not worth remembering. */
  remember?: boolean;
  /** For what belongs to no run, as when a server has to be killed after the last. */
  onWarning?: (text: string) => void;
}

export interface OpenOptions extends SessionOptions {
  /** Give the run its own copy of each server that is not `shared`. */
  isolate?: boolean;
  /** A fork of the agent's servers to use instead, which the caller keeps between sessions and closes. */
  servers?: Pool;
  /** Whoever can run the command can read the store, and so may go on with any user's run, as that user. */
  operator?: boolean;
  store?: Store;
}

/** How many open agents use each store. */
const users = new WeakMap<Store, number>();

/** `config` is a path, or the settings themselves. Servers start with the first run. */
export function createAgent(config?: string | ConfigInput, options: AgentOptions = {}): Agent {
  checkOptions(options, AGENT_OPTIONS, "createAgent");
  const { store } = options;
  if (store !== undefined && (typeof store?.open !== "function" || typeof store.records?.get !== "function"))
    throw new ToolhelmError(
      "usage",
      "store must be fileStore(dir), memoryStore(), postgresStore(url) or a Store of your own.",
    );
  // No run is left for a failing listener to stop.
  const onWarning = (text: string) =>
    void (async () => options.onEvent?.({ type: "notice", text }))().catch(() => {});
  const host = new Host(loadConfig(config, { dir: options.dir }), {
    ...options,
    onWarning,
    remember: !store,
  });
  if (store) users.set(store, (users.get(store) ?? 0) + 1);
  let closing: Promise<void> | undefined;
  const close = async () => {
    await host.close();
    if (!store) return;
    users.set(store, (users.get(store) ?? 1) - 1);
    if (users.get(store) === 0) await store.close?.();
  };
  return {
    async session(given = {}) {
      checkOptions(given, SESSION_OPTIONS, "session");
      return host.open(given);
    },
    run: (task, given) => host.within({}, (session) => session.send(task, given)),
    async *stream(task, given) {
      const session = await host.open({});
      try {
        yield* session.stream(task, given);
      } finally {
        await session.close();
      }
    },
    async resume(
      id: string,
      second?: UserMessage | (RunOptions & { message?: UserMessage }),
      third?: RunOptions,
    ) {
      const isMessage = typeof second === "string" || Array.isArray(second);
      for (const part of [isMessage ? undefined : second, third])
        checkOptions(part ?? {}, [...RUN_OPTIONS, "message"], "A run");
      const { message, ...given } = { ...third, ...(isMessage ? { message: second } : second) };
      checkOptions({ id: id ?? "" }, SESSION_OPTIONS, "resume");
      return host.within({ id }, (session) => {
        if (session.progress.length === 0) throw noRun(id);
        return session.sendTyped(message, given);
      });
    },
    close() {
      closing ??= close();
      return closing;
    },
  };
}

const noRun = (id: string) => new ToolhelmError("usage", `There is no run "${id}". Give its whole id.`);

async function idOf({ id, user, operator }: OpenOptions, store: Store, config: Config): Promise<string> {
  if (id === undefined) return userRunId(newRunId(), user);
  if (id !== "last") return operator ? checkRunId(id) : storedId(store, checkRunId(id), user);
  const agent = await agentDigest(store.records, config.fingerprint);
  const isOurs = (run: Header) =>
    run.config === config.path && run.dir === config.dir && (user !== undefined || run.agent === agent);
  const last = await lastRun(store, isOurs, user);
  if (last) return last.id;
  throw new ToolhelmError("usage", 'There is no recent run for "last" to name. Give an id, or start a run.');
}

/** An agent, with the further handles that the commands need. */
export class Host {
  readonly parts: Parts;
  readonly #options: HostOptions;
  readonly #anonymous: Pool;
  readonly #sessions = new Set<Promise<OpenSession>>();
  #inFlight = 0;
  #hasRun = false;
  #closed = false;

  constructor(given: Config, options: HostOptions = {}) {
    const store = options.store ?? localStore();
    const config = withFences(given, store);
    const redactor = new Redactor(config.secrets);
    const records = options.records ?? store.records;
    const members = config.servers.map((server) => ({ config: server }));
    this.#options = options;
    this.#anonymous = anonymousPool(config, redactor);
    this.parts = {
      config,
      redactor,
      store,
      records,
      model: options.model ?? new AnthropicModel(config, options.client),
      throttle: options.throttle ?? new Throttle(),
      transient: options.transient,
      servers: poolOf(members, redactor, {
        logins: records,
        onWarning: options.onWarning,
        remember: options.remember ?? !options.model,
      }),
    };
  }

  /** The rules as a run with these flags would have them. */
  policy(flags: Flags = {}): Policy {
    const { config, records } = this.parts;
    return new Policy(config, flags, new Pins(records, config));
  }

  open(options: OpenOptions): Promise<OpenSession> {
    const opening: Promise<OpenSession> = this.#open(options, () => this.#sessions.delete(opening));
    this.#sessions.add(opening);
    opening.catch(() => this.#sessions.delete(opening));
    return opening;
  }

  async within<T>(options: OpenOptions, work: (session: OpenSession) => Promise<T>): Promise<T> {
    const session = await this.open(options);
    try {
      return await work(session);
    } finally {
      await session.close();
    }
  }

  /** Starts the run `id`, or goes on with it if it is on record. */
  drive(
    id: string,
    { isolate, servers, ...options }: Opening & Hooks & Pick<OpenOptions, "isolate" | "servers">,
  ) {
    return this.within({ id, isolate, servers, operator: true }, (session) => session.run(options));
  }

  /** Calls one tool by hand, and keeps no run. */
  call(name: string, input: JsonObject, options: Flags & Hooks = {}): Promise<Outcome> {
    return this.within({ id: "call", store: new MemoryStore() }, (session) =>
      session.call(name, input, options),
    );
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.allSettled([...this.#sessions].map(async (opening) => (await opening).close()));
    await Promise.all([this.parts.servers.close(), this.#anonymous.close()]);
  }

  async #open(options: OpenOptions, forget: () => void): Promise<OpenSession> {
    if (this.#closed)
      throw new ToolhelmError("usage", "This agent is closed. Make a new one with createAgent.");
    const { mcpServers, store = this.parts.store, operator } = options;
    const brought = Object.keys(mcpServers ?? {});
    const config =
      mcpServers === undefined
        ? this.parts.config
        : withFences(withServers(this.parts.config, mcpServers), store);
    const stray = brought.find(
      (name) => mcpServers?.[name]?.disabled && !this.parts.config.servers.some((one) => one.name === name),
    );
    if (stray) throw new ToolhelmError("usage", `The agent has no server "${stray}" to disable.`);
    const id = await idOf(options, store, config);
    const batch = await store.joinBatch?.(id);
    let journal = await store.open(id).catch(async (error) => {
      await batch?.leave();
      throw error;
    });
    try {
      const header = options.id === undefined ? undefined : await headerOf(store, id);
      if (header && header.user !== options.user && !operator) throw noRun(id);
      if (!store.local) journal = await withUndoLock(journal, config, header);
      const user = header ? header.user : options.user;
      const personal = user !== undefined || brought.length > 0;
      const redactor = personal ? new Redactor(config.secrets, this.parts.redactor) : this.parts.redactor;
      const sharing = {
        shared: this.parts.servers,
        anonymous: this.#anonymous,
        records: this.parts.records,
        brought,
        user,
        onWarning: this.#options.onWarning,
      };
      const own = personal ? new SessionServers(config, redactor, sharing) : undefined;
      const fork = !own && options.isolate ? this.parts.servers.fork() : undefined;
      return await OpenSession.open(id, journal, {
        hooks: this.#options,
        store,
        parts: async () => {
          const servers = (await own?.pool()) ?? fork ?? options.servers ?? this.parts.servers;
          return { user, brought, batch, ...this.parts, config, redactor, store, servers };
        },
        enter: () => this.#enter(),
        release: () =>
          Promise.all([(own ?? fork)?.close(), batch?.leave()])
            .then(() => {})
            .finally(forget),
      });
    } catch (error) {
      await journal.close();
      await batch?.leave();
      throw error;
    }
  }

  #enter(): () => void {
    // Runs in flight would wait with this one, so only between runs is a failed server waited for again.
    if (this.#inFlight++ === 0 && this.#hasRun)
      for (const pool of [this.parts.servers, this.#anonymous]) pool.revive();
    return () => {
      this.#inFlight--;
      this.#hasRun = true;
    };
  }
}
