// A session: one run, held open for as many messages as come. Every way to run the agent goes through it.
import { EventEmitter, on } from "node:events";
import type { ServerConfig } from "../config/types.ts";
import { copyOf } from "../core/copy.ts";
import { ToolhelmError } from "../core/errors.ts";
import type { AgentEvent, RunResult } from "../core/events.ts";
import { type Ending, type Fact, type Flags, GUARDS, type Guard } from "../core/facts.ts";
import { History } from "../core/history.ts";
import type { JsonObject } from "../core/json.ts";
import { loop, type Steps } from "../core/loop.ts";
import type { Outcome } from "../core/outcomes.ts";
import type { State } from "../core/state.ts";
import { didYouMean } from "../core/text.ts";
import type { RemoteLogin } from "../mcp/oauth/login.ts";
import { failFast } from "../store/fail-fast.ts";
import { recordsOf } from "../store/records.ts";
import type { Journal, Store } from "../store/store.ts";
import {
  CALLER_HOOKS,
  type CallerHooks,
  type CallHooks,
  checkOptions,
  type Hooks,
  type Opening,
  RUN_OPTIONS,
  type RunOptions,
  type UserMessage,
} from "./options.ts";
import { outputOf } from "./output.ts";
import { begin } from "./steps/begin.ts";
import { callServer, settle } from "./steps/call.ts";
import { keepWarm, RENEWALS } from "./steps/keep-warm.ts";
import { type Parts, Run } from "./steps/run.ts";
import { stepsOf } from "./steps/steps.ts";
import { traced } from "./steps/traced.ts";
import { type HistoryEntry, transcriptOf } from "./transcript.ts";

export interface Session {
  /** The run's id. */
  readonly id: string;
  /**
   * Gives the model a message, and runs until it has answered or must stop. With no message, goes on from where
   * the run stopped. However it ends, that is the result; only misuse, bugs and broken storage throw.
   */
  send<Output = unknown>(message?: UserMessage, options?: RunOptions<Output>): Promise<RunResult<Output>>;
  /** The same, as events of which the last is `end`. Leaving the loop early interrupts the run. */
  stream<Output = unknown>(
    message?: UserMessage,
    options?: RunOptions<Output>,
  ): AsyncIterable<AgentEvent<Output>>;
  history(): Promise<HistoryEntry[]>;
  /** Logs this session's user in to an HTTP server, with OAuth. */
  login(server: string, how: RemoteLogin): Promise<void>;
  /** False if there was no login. */
  logout(server: string): Promise<boolean>;
  /** Interrupts a message in flight, stops the session's own servers, and lets others open the run. */
  close(): Promise<void>;
}

/** One start or resume of the run, for a caller that plays the loop itself. */
export interface Turn {
  steps: Steps;
  state(): State;
  interrupt(): void;
  /** Set once the run is interrupted, or its time is up. */
  halted(): Ending | undefined;
  finish(ending: Ending): Promise<RunResult>;
}

/** What a session has from its agent. */
export interface Owner {
  hooks: CallerHooks;
  store: Store;
  /** The parts for the next message, whose servers follow the user's logins. */
  parts(): Promise<Parts>;
  /** A message begins. The function that it gives says that it has ended. */
  enter(): () => void;
  release(): Promise<void>;
}

const MOST_UNREAD = 1000;
/** None of the agent's stands in for these. Its own `beforeCall` and `afterCall` run as well. */
const RUN_HOOKS = [
  "beforeCall",
  "afterCall",
  "waiting",
  "meta",
  "checkAnswer",
  "recorded",
  "scriptsNeverPause",
  "ceilings",
  "seat",
] as const;

export class OpenSession implements Session {
  readonly id: string;
  readonly #owner: Owner;
  readonly #journal: Journal;
  readonly #history: History;
  #busy: { stop: AbortController; done: Promise<unknown> } | undefined;
  #closing: Promise<void> | undefined;
  /** What the last message came with, which holds until that message is answered. */
  #guards: Pick<RunOptions, Guard> = {};
  #waiting: Hooks["waiting"];

  /** Takes over `journal`, and reads what is on record. The run may be new. */
  static async open(id: string, journal: Journal, owner: Owner): Promise<OpenSession> {
    const history = new History();
    for await (const fact of journal.facts()) history.add(fact);
    return new OpenSession(id, journal, history, owner);
  }

  private constructor(id: string, journal: Journal, history: History, owner: Owner) {
    [this.id, this.#journal, this.#history, this.#owner] = [id, failFast(journal, id), history, owner];
  }

  /** How far the run has come. */
  get progress(): Readonly<
    Pick<History, "length" | "state" | "flags" | "accepted" | "asked" | "lastReply" | "conversation">
  > {
    return this.#history;
  }

  send<Output>(message?: UserMessage, options: RunOptions<Output> = {}): Promise<RunResult<Output>> {
    return this.sendTyped(message, options, null);
  }

  /** `otherwise` is the output schema of a message that brings none: null for none, undefined for the run's. */
  async sendTyped<Output>(message: UserMessage | undefined, options: RunOptions<Output>, otherwise?: null) {
    checkOptions(options, RUN_OPTIONS, "A run");
    if (message !== undefined && typeof message !== "string" && !Array.isArray(message))
      throw new ToolhelmError(
        "usage",
        "A message is a string, or a list of content blocks. Options come second.",
      );
    const earlier = message === undefined ? this.#guards : {};
    const guards = Object.fromEntries(
      GUARDS.map((name) => [name, options[name] ?? earlier[name]]),
    ) as typeof earlier;
    const output = guards.outputSchema === undefined ? undefined : outputOf(guards.outputSchema);
    const waiting =
      message === undefined ? this.#waiting : options.allow?.length ? this.#unanswered() : undefined;
    if (!this.#busy) [this.#guards, this.#waiting] = [guards, waiting];
    const onEvent = options.onEvent ?? this.#owner.hooks.onEvent;
    const result = await this.run({
      ...options,
      ...guards,
      waiting,
      message,
      outputSchema: output?.jsonSchema ?? otherwise,
      checkAnswer: output?.check,
      // The end waits for the parsed output.
      onEvent: onEvent && ((event) => event.type === "end" || onEvent(event)),
    });
    if (output && "output" in result) result.output = await output.parse(result.output);
    await onEvent?.({ type: "end", result });
    return result as RunResult<Output>;
  }

  /** The calls that a new message may allow, each with the hooks of the message that it came from. */
  #unanswered(): Map<string, CallHooks> {
    const { calls, records } = this.#history.conversation;
    const open = calls.filter(({ id }) => !records.get(id)?.result);
    return new Map(open.map(({ id }) => [id, this.#waiting?.get(id) ?? this.#guards]));
  }

  async *stream<Output>(
    message?: UserMessage,
    options: RunOptions<Output> = {},
  ): AsyncIterable<AgentEvent<Output>> {
    checkOptions(options, RUN_OPTIONS, "A run");
    const [bus, left] = [new EventEmitter(), new AbortController()];
    const events = on(bus, "event", { close: ["close"] });
    let unread = 0;
    const { hooks } = this.#owner;
    const outer = options.signal ?? hooks.signal;
    const onEvent = (event: AgentEvent) => {
      // A reader that has fallen behind is better off without old progress.
      if (event.type !== "progress" || unread < MOST_UNREAD) {
        unread++;
        bus.emit("event", event);
      }
      return (options.onEvent ?? hooks.onEvent)?.(event);
    };
    const signal = outer ? AbortSignal.any([outer, left.signal]) : left.signal;
    const running = this.send(message, { ...options, signal, onEvent });
    const close = () => bus.emit("close");
    running.then(close, close);
    try {
      for await (const [event] of events) {
        unread--;
        yield event as AgentEvent<Output>;
      }
    } finally {
      left.abort();
      await running;
    }
  }

  /** As `send`, for options that are already plain and checked. */
  run(options: Opening & Hooks): Promise<RunResult> {
    return this.#withRun(options, (run) => {
      const work = async () => {
        await begin(run, options);
        return run.finish(await loop(run.state(), stepsOf(run)));
      };
      return traced(work, ({ inRun }) => inRun(run, work));
    });
  }

  /** Opens the run as `run` does, and leaves the loop to `play`. */
  stepwise<T>(options: Opening & Hooks, play: (turn: Turn) => Promise<T>): Promise<T> {
    return this.#withRun(options, async (run) => {
      await begin(run, options);
      return play({
        steps: stepsOf(run),
        state: () => run.state(),
        interrupt: run.interrupt,
        halted: () => run.halted,
        finish: (ending) => run.finish(ending),
      });
    });
  }

  /** Calls `server.tool` for a person who typed the call, which is its approval. Deny rules still hold. */
  call(name: string, input: JsonObject, options: Flags & Hooks): Promise<Outcome> {
    return this.#withRun({ ...options, approve: () => "once" }, async (run) => {
      await begin(run, { ...options, message: name });
      const call = { id: "call", name, input };
      return settle(run, call, () => callServer(run, call));
    });
  }

  /** Keeps the cache for as long as a person may well take over `wait`. */
  keepingWarm<T>(wait: Promise<T>): Promise<T> {
    const { ended } = this.#history.state;
    if (ended?.outcome !== "done") return wait;
    return this.#withRun({}, (run) =>
      run.clock.waiting(async () => {
        // The last fact of a run that is not at work says how it ended, and at what cost.
        const end = () => run.record({ type: "end", ending: ended, totals: run.history.state.totals });
        const stop = keepWarm(run, RENEWALS.chat, end);
        return wait.finally(stop);
      }),
    );
  }

  async history(): Promise<HistoryEntry[]> {
    return copyOf(await transcriptOf(this.#ownFacts()));
  }

  /** Once a session is closed or has lost its lock, its id may come to name another's run. */
  async *#ownFacts(): AsyncIterable<Fact> {
    const { header } = this.#history;
    if (!header) return;
    for await (const fact of this.#owner.store.read(this.id)) {
      if (fact.type === "run" && (fact.at !== header.at || fact.user !== header.user)) return;
      yield fact;
    }
  }

  async login(server: string, how: RemoteLogin): Promise<void> {
    const warning = await this.#withLogin(server, (oauth, config, records, stop) =>
      oauth.loginRemotely(config, records, {
        ...how,
        signal: AbortSignal.any([stop, how.signal ?? []].flat()),
      }),
    );
    if (warning) await this.#owner.hooks.onEvent?.({ type: "notice", text: warning });
  }

  logout(server: string): Promise<boolean> {
    return this.#withLogin(server, (oauth, config, records) => oauth.logout(config, records));
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      this.#busy?.stop.abort();
      await this.#busy?.done.catch(() => {});
      await this.#journal.close().finally(this.#owner.release);
    })();
    return this.#closing;
  }

  #withLogin<T>(
    name: string,
    work: (
      oauth: typeof import("../mcp/oauth/login.ts"),
      config: ServerConfig,
      records: Parts["records"],
      stop: AbortSignal,
    ) => Promise<T>,
  ): Promise<T> {
    return this.#alone(async (stop) => {
      const { config, records, user } = await this.parts();
      const server = config.servers.find((one) => one.name === name);
      const names = config.servers.map((one) => one.name);
      if (!server)
        throw new ToolhelmError("usage", `There is no server "${name}".${didYouMean(name, names)}`);
      return work(await import("../mcp/oauth/login.ts"), server, recordsOf(records, user), stop);
    });
  }

  /** What its next message would work with. */
  parts(): Promise<Parts> {
    if (this.#closing)
      throw new ToolhelmError("usage", "This session is closed. Open it again with agent.session({ id }).");
    return this.#owner.parts();
  }

  #withRun<T>(given: Hooks, work: (run: Run) => Promise<T>): Promise<T> {
    return this.#alone(async (stop) => {
      const own = Object.fromEntries(
        CALLER_HOOKS.map((name) => [name, given[name] ?? this.#owner.hooks[name]]),
      );
      const forRun = Object.fromEntries(RUN_HOOKS.map((name) => [name, given[name]]));
      const parts = await this.parts();
      const leave = this.#owner.enter();
      const run = new Run(
        { ...parts, hooks: this.#owner.hooks },
        this.id,
        { ...own, ...forRun, budget: parts.batch?.budget ?? given.budget },
        this.#journal,
        this.#history,
      );
      if (stop.aborted) run.interrupt();
      stop.addEventListener("abort", run.interrupt);
      try {
        return await work(run);
      } finally {
        run.close();
        leave();
      }
    });
  }

  async #alone<T>(work: (stop: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#busy)
      throw new ToolhelmError("busy", `Session ${this.id} is still at work. Wait for that, or interrupt it.`);
    const stop = new AbortController();
    const done = work(stop.signal);
    this.#busy = { stop, done };
    try {
      return await done;
    } finally {
      this.#busy = undefined;
    }
  }
}
