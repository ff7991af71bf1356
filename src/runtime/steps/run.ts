// One run while a process has it open: what every step works on.
import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import type { Config } from "../../config/types.ts";
import type { SharedBudget } from "../../core/budget.ts";
import type { AgentEvent, Approval, ApprovalRequest, RunResult } from "../../core/events.ts";
import type { Ending, Fact, FactBody, Flags, Next } from "../../core/facts.ts";
import { outOfTime } from "../../core/guards.ts";
import { History } from "../../core/history.ts";
import type { JsonObject } from "../../core/json.ts";
import type { State } from "../../core/state.ts";
import { type Sizes, sizesOf } from "../../host-tools/sizes.ts";
import type { Catalog } from "../../mcp/catalog.ts";
import type { Pool } from "../../mcp/pool.ts";
import type { Answer, Question } from "../../mcp/types.ts";
import { type Endpoint, endpointOf, type Target } from "../../model/endpoint.ts";
import type { Model } from "../../model/model.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { Policy } from "../../policy/policy.ts";
import type { Redactor } from "../../policy/redact.ts";
import type { Journal, Store } from "../../store/store.ts";
import { Clock } from "./clock.ts";

/** What runs share. */
export interface Parts {
  config: Config;
  store: Store;
  model: Model;
  servers: Pool;
  redactor: Redactor;
  /** After a 429, no run sends before this time. */
  throttle: { notBefore: number };
  /** For runs that must leave no state behind: standing approvals are read, and never written. */
  transient?: boolean;
}

/** The caller's side of a run. */
export interface Hooks {
  signal?: AbortSignal;
  /** Decides a call that needs approval. Without it, the run pauses. */
  approve?: (request: ApprovalRequest, signal: AbortSignal) => Approval | Promise<Approval>;
  /** Answers a server's question. Without it, the question is declined. */
  elicit?: (question: Question, signal: AbortSignal) => Answer | Promise<Answer>;
  onEvent?: (event: AgentEvent) => void;
  /** A dollar limit that this run shares with others. */
  budget?: SharedBudget;
  /** Sent as `_meta` with each of the run's calls. */
  meta?: JsonObject;
}

export class Run {
  readonly id: string;
  readonly parts: Parts;
  readonly hooks: Hooks;
  readonly journal: Journal;
  readonly history: History;
  readonly clock = new Clock();
  /** The catalog that the model was last told of. */
  catalog: Catalog | undefined;
  /** Whether the endpoint has been asked what it is, since the run was opened. */
  connected = false;
  #endpoint: Endpoint | undefined;
  #policy: Policy | undefined;
  readonly #abort = new AbortController();
  readonly #oneAtATime = pLimit(1);
  readonly interrupt = () => this.halt({ outcome: "interrupted", reason: "Interrupted." });
  #halted: Ending | undefined;
  readonly #listenerFaults: unknown[] = [];

  /** Takes the run's lock and reads what is on record. The run may be new. */
  static async open(parts: Parts, id: string, hooks: Hooks): Promise<Run> {
    const journal = await parts.store.open(id);
    try {
      const history = new History();
      for await (const fact of journal.facts()) history.add(fact);
      return new Run(parts, id, hooks, journal, history);
    } catch (error) {
      await journal.close();
      throw error;
    }
  }

  private constructor(parts: Parts, id: string, hooks: Hooks, journal: Journal, history: History) {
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
    this.#policy ??= new Policy(this.parts.config, this.history.flags);
    return this.#policy;
  }

  get target(): Target {
    return this.targetUnder(this.history.flags);
  }

  targetUnder({ model, provider }: Flags): Target {
    const { config } = this.parts;
    return {
      model: model ?? this.history.setup?.model ?? config.model,
      provider: provider ?? config.provider,
    };
  }

  get endpoint(): Endpoint {
    this.#endpoint ??= endpointOf(this.parts.config, this.target, this.history.discovered);
    return this.#endpoint;
  }

  get sizes(): Sizes {
    return sizesOf(this.parts.config, this.endpoint.windowTokens);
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
    const facts = [bodies].flat().map((body) => {
      // A reply must go back unchanged, and the model has seen no secret to repeat.
      const clean = body.type === "reply" ? body : this.parts.redactor.clean(body);
      const fact = { n: this.history.length, at: Date.now(), ms: this.clock.take(), ...clean } as Fact;
      this.history.add(fact);
      return fact;
    });
    if (facts.some(({ type }) => type === "open")) [this.#policy, this.connected] = [undefined, false];
    if (facts.some(({ type }) => type === "open" || type === "endpoint" || type === "setup"))
      this.#endpoint = undefined;
    return this.journal.append(facts, durable);
  }

  emit(event: AgentEvent): void {
    try {
      this.hooks.onEvent?.(this.parts.redactor.clean(event));
    } catch (error) {
      // Thrown here, it would pass for a fault of the API or of a server.
      this.#listenerFaults.push(error);
      this.interrupt();
    }
  }

  notice(text: string): void {
    this.emit({ type: "notice", text });
  }

  /** One question at a time, off the clock. Undefined if the run is halted first. */
  askPerson<T>(ask: () => T | Promise<T>, signal = this.signal): Promise<T | undefined> {
    return this.clock.waiting(() =>
      this.#oneAtATime(() => (signal.aborted ? undefined : unlessAborted(ask(), signal))),
    );
  }

  async finish(ending: Ending): Promise<RunResult> {
    const { totals } = this.history.state;
    await this.record({ type: "end", ending, totals });
    const result = this.parts.redactor.clean(this.history.result(ending));
    this.emit({ type: "end", result });
    if (this.#listenerFaults.length > 0) throw this.#listenerFaults[0];
    return result;
  }

  async close(): Promise<void> {
    this.clock.stop();
    this.hooks.signal?.removeEventListener("abort", this.interrupt);
    await this.journal.close();
  }

  /** Halts the run when what is left of its time is up. */
  setAlarm(): void {
    const { limits, used } = this.history.state;
    this.clock.setAlarm(limits.maxSeconds * 1000 - used.activeMs, () => this.halt(outOfTime(limits)));
  }
}
