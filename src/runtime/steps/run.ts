// One start or resume of a run: what every step works on.
import { setMaxListeners } from "node:events";
import pLimit, { type LimitFunction } from "p-limit";
import type { Config } from "../../config/types.ts";
import { copyOf } from "../../core/copy.ts";
import type { AgentEvent, RunResult } from "../../core/events.ts";
import type { Discovered, Ending, Fact, FactBody, Flags, Next } from "../../core/facts.ts";
import { outOfTime } from "../../core/guards.ts";
import type { History } from "../../core/history.ts";
import type { State } from "../../core/state.ts";
import { type Sizes, sizesOf } from "../../host-tools/sizes.ts";
import type { Catalog } from "../../mcp/catalog.ts";
import type { Pool } from "../../mcp/pool.ts";
import { type Endpoint, endpointOf, type Target } from "../../model/endpoint.ts";
import type { Model } from "../../model/model.ts";
import type { Ticket } from "../../model/pace.ts";
import type { Throttle } from "../../model/throttle.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { Clock } from "../../platform/clock.ts";
import { Pins } from "../../policy/pins.ts";
import { Policy } from "../../policy/policy.ts";
import type { Redactor } from "../../policy/redact.ts";
import type { Membership } from "../../store/batches.ts";
import type { Records } from "../../store/records.ts";
import type { Journal, Store } from "../../store/store.ts";
import type { Hooks } from "../options.ts";
import { noteUsedTools } from "./recent.ts";
import { Stall } from "./stall.ts";

/** What a run works with. */
export interface Parts {
  config: Config;
  store: Store;
  /** Approvals and logins. */
  records: Records;
  user?: string;
  /** The names of the servers that the session brought. */
  brought?: string[];
  model: Model;
  servers: Pool;
  redactor: Redactor;
  throttle: Throttle;
  /** For runs that must leave no state behind: standing approvals are read, and never written. */
  transient?: boolean;
  batch?: Membership;
  /** The agent's, which no message can switch off. */
  hooks?: Pick<Hooks, "beforeCall" | "afterCall">;
}

const latest = new WeakMap<Config, { inputs: string; endpoint: Endpoint }>();

/** Runs that would have equal endpoints get the same one. */
function sharedEndpoint(config: Config, target: Target, found: Discovered): Endpoint {
  const inputs = JSON.stringify([target, found]);
  let known = latest.get(config);
  if (known?.inputs !== inputs) known = { inputs, endpoint: endpointOf(config, target, found) };
  latest.set(config, known);
  return known.endpoint;
}

export class Run {
  readonly id: string;
  readonly parts: Parts;
  readonly hooks: Hooks;
  readonly journal: Journal;
  readonly history: History;
  readonly clock = new Clock();
  readonly stall = new Stall();
  /** The flags that it was opened with. */
  given: Flags = {};
  /** Of the terms of its batch that it last took in. */
  revision: string | undefined;
  readonly openedAt = performance.now();
  /** For its latest request. */
  ticket: Ticket | undefined;
  /** The catalog that the model was last told of. */
  catalog: Catalog | undefined;
  /** Whether the endpoint has been asked what it is, since the run was opened. */
  connected = false;
  /** Ends the renewals of the cache that go on while calls are waited for. */
  stopWarming: (() => Promise<void>) | undefined;
  #endpoint: Endpoint | undefined;
  #policy: Policy | undefined;
  readonly #abort = new AbortController();
  #oneAtATime: LimitFunction | undefined;
  readonly interrupt = () => this.halt({ outcome: "interrupted", reason: "Interrupted." });
  #halted: Ending | undefined;
  /** Settles when an async `onEvent` has dealt with every event so far. */
  #heard: Promise<void> | undefined;
  readonly #noticed = new Set<string>();
  readonly #callerFaults: unknown[] = [];
  /** The part of the clock's time that facts have taken. */
  #recordedMs = 0;

  constructor(parts: Parts, id: string, hooks: Hooks, journal: Journal, history: History) {
    [this.parts, this.id, this.hooks, this.journal, this.history] = [parts, id, hooks, journal, history];
    // Every call in flight listens.
    setMaxListeners(0, this.signal);
    if (hooks.signal?.aborted) this.interrupt();
    hooks.signal?.addEventListener("abort", this.interrupt);
  }

  /** Aborts on an interrupt, and when time is up. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get halted(): Ending | undefined {
    return this.#halted;
  }

  get policy(): Policy {
    const { config, records, user } = this.parts;
    this.#policy ??= new Policy(
      config,
      this.history.flags,
      new Pins(records, config, user, this.parts.brought),
    );
    return this.#policy;
  }

  get target(): Target {
    return this.targetUnder(this.history.flags);
  }

  targetUnder({ model, provider }: Flags): Target {
    const { config } = this.parts;
    // A run stays with its model once that has answered. Until then the name may be a slip that has been put right.
    return {
      model: model ?? this.history.lastReply?.model ?? config.model,
      provider: provider ?? config.provider,
    };
  }

  get endpoint(): Endpoint {
    this.#endpoint ??= sharedEndpoint(this.parts.config, this.target, this.history.discovered);
    return this.#endpoint;
  }

  get sizes(): Sizes {
    return sizesOf(this.parts.config, this.endpoint);
  }

  /** The state for the loop, turned towards `next` if given. A halt ends it once its calls are answered. */
  state(next: Next = this.history.state.next): State {
    return {
      ...this.history.state,
      next: next === "ask" || next === "compact" ? (this.#halted ?? next) : next,
    };
  }

  halt(ending: Ending): void {
    this.#halted ??= ending;
    this.#abort.abort(new Error("reason" in ending ? ending.reason : ending.outcome));
  }

  /** Facts given together are written together. */
  record(bodies: FactBody | FactBody[], durable = false): Promise<void> {
    const { redactor } = this.parts;
    const facts = [bodies].flat().map((body) => {
      // A reply must go back unchanged, and the model has seen no secret to repeat.
      const clean =
        body.type === "reply"
          ? body
          : body.type === "setup"
            ? redactor.cleanSetup(body)
            : redactor.clean(body);
      const ms = Math.floor(this.clock.elapsedMs - this.#recordedMs);
      this.#recordedMs += ms;
      const fact = { n: this.history.length, at: Date.now(), ms, ...clean } as Fact;
      this.history.add(fact);
      return fact;
    });
    if (facts.some(({ type }) => type === "open" || type === "flags"))
      [this.#policy, this.connected] = [undefined, false];
    if (facts.some(({ type }) => ["open", "flags", "endpoint", "setup"].includes(type)))
      this.#endpoint = undefined;
    const appended = this.journal.append(facts, durable);
    // Only the intent of a call that may change something is durable.
    return durable && facts[0]?.type === "intent" ? appended.then(this.parts.batch?.willWrite) : appended;
  }

  emit(event: AgentEvent): void {
    try {
      const done: unknown = this.hooks.onEvent?.(copyOf(this.parts.redactor.clean(event)));
      if (done instanceof Promise)
        this.#heard = Promise.all([this.#heard, done.catch((error) => this.fail(error))]).then(() => {});
    } catch (error) {
      this.fail(error);
    }
  }

  /** For what a caller's hook throws. Thrown on at once, it would pass for a fault of the API or of a server. */
  fail(error: unknown): void {
    this.#callerFaults.push(error);
    this.interrupt();
  }

  notice(text: string): void {
    this.emit({ type: "notice", text });
  }

  noticeOnce(text: string): void {
    if (!this.#noticed.has(text)) this.notice(text);
    this.#noticed.add(text);
  }

  /** One question at a time, off the clock. Undefined if the run is halted first. */
  askPerson<T>(ask: () => T | Promise<T>, signal = this.signal): Promise<T | undefined> {
    this.#oneAtATime ??= pLimit(1);
    const inTurn = this.#oneAtATime;
    return this.clock.waiting(() =>
      inTurn(() => (signal.aborted ? undefined : unlessAborted(ask(), signal))),
    );
  }

  async finish(reached: Ending): Promise<RunResult> {
    await this.stopWarming?.();
    const { totals, used, limits } = this.history.state;
    const ending = this.stall.judge(reached, limits);
    const stalledMs = (ending.outcome === "failed" && Math.round(this.stall.ms)) || undefined;
    if (used.costUsd > limits.maxCostUsd)
      this.notice(
        `A request cost more than could be foreseen, so the run has used $${used.costUsd.toFixed(4)} of its limit of $${limits.maxCostUsd}.`,
      );
    await this.record({ type: "end", ending, totals, stalledMs });
    if (ending.outcome === "done") await noteUsedTools(this);
    const result = copyOf(this.parts.redactor.clean(this.history.result(ending)));
    this.emit({ type: "end", result });
    if (this.#heard) await unlessAborted(this.#heard, this.signal);
    if (this.#callerFaults.length > 0) throw this.#callerFaults[0];
    return result;
  }

  close(): void {
    this.clock.stop();
    this.stopWarming?.().catch(() => {});
    this.ticket?.close();
    this.hooks.signal?.removeEventListener("abort", this.interrupt);
  }

  /** Halts the run when what is left of its time is up. */
  setAlarm(): void {
    const { limits, used } = this.history.state;
    this.clock.setAlarm(this.#recordedMs + limits.maxSeconds * 1000 - used.activeMs, () =>
      this.halt(outOfTime(limits)),
    );
  }
}
