// Makes a replay's calls on today's servers, under today's rules, and compares the results.

import type { Fact, FactBody, Flags, PendingCall, ResultFact } from "../../core/facts.ts";
import { History } from "../../core/history.ts";
import { clip, realName } from "../../core/text.ts";
import { MemoryStore } from "../../store/memory-store.ts";
import type { Journal } from "../../store/store.ts";
import type { Hooks } from "../options.ts";
import { permit } from "../steps/permit.ts";
import { call } from "../steps/round.ts";
import { type Parts, Run } from "../steps/run.ts";
import { ready } from "../steps/tools.ts";
import { vet } from "../steps/vet.ts";
import { blockText, diffOf } from "./difference.ts";
import type { Audience, Tape } from "./player.ts";
import { Stop } from "./stop.ts";

const resultsIn = (facts: Fact[]) => facts.filter((fact) => fact.type === "result");

/** What a person, an interruption or a kill decided is not the server's to decide again. */
function standsAsRecorded({ status, by }: ResultFact): boolean {
  return status === "unknown" || status === "not_started" || (status === "denied" && by === "the user");
}

/** Keeps the new run's stored results where they can be compared at once. */
class ShadowStore extends MemoryStore {
  readonly results = new Map<string, string>();
  readonly #tape: Tape;

  constructor(tape: Tape) {
    super();
    this.#tape = tape;
  }

  override async open(id: string): Promise<Journal> {
    return { ...(await super.open(id)), putResult: async (key, text) => void this.results.set(key, text) };
  }

  /** Piped input and summaries are stored too, and read_result may ask for them. */
  override async getResult(_id: string, key: string): Promise<string | undefined> {
    return this.results.get(key) ?? this.#tape.getResult(key);
  }
}

/** A second run, kept in memory, that gets the recorded model's side and produces the servers' side itself. */
export class LiveTools implements Audience {
  /** How many results have been compared. */
  compared = 0;
  readonly #run: Run;
  readonly #tape: Tape;
  readonly #flags: Flags;
  readonly #hooks: Hooks;

  static async open(parts: Parts, tape: Tape, flags: Flags, hooks: Hooks): Promise<LiveTools> {
    const store = new ShadowStore(tape);
    const { id } = tape.header;
    const run = new Run(
      { ...parts, store, transient: true },
      id,
      { ...hooks },
      await store.open(id),
      new History(),
    );
    return new LiveTools(run, tape, flags, hooks);
  }

  private constructor(run: Run, tape: Tape, flags: Flags, hooks: Hooks) {
    [this.#run, this.#tape, this.#flags, this.#hooks] = [run, tape, flags, hooks];
  }

  async see(fact: Fact): Promise<void> {
    const { n, at, ms, ...body } = fact;
    const run = this.#run;
    if (body.type === "open") {
      // What the run was refused still holds. What it was allowed must be allowed again.
      const { deny = [], dryRun } = body.flags;
      const flags = { allow: this.#flags.allow, deny: [...deny, ...(this.#flags.deny ?? [])], dryRun };
      return run.record({ type: "open", flags, limits: run.parts.config.limits });
    }
    if (body.type === "decision" && body.choice !== "deny") return;
    const made = "id" in body && run.history.conversation.records.get(body.id)?.result;
    if (!made) await run.record(body as FactBody);
  }

  /** As in a real run, nothing in a round runs until all of it is allowed. */
  async round(facts: Fact[]): Promise<void> {
    const run = this.#run;
    const results = resultsIn(facts).filter((result) => !result.parent && !standsAsRecorded(result));
    const [first] = results;
    if (!first) return;
    const met = run.catalog;
    const ending = await ready(run);
    if (ending) throw new Stop(first, "reason" in ending ? ending.reason : "", { ending });
    if (!met) this.#meetTools();

    const pending: PendingCall[] = [];
    for (const result of results) {
      const permission = await this.#permission(result.id);
      if (permission && "pending" in permission) pending.push(permission.pending);
    }
    if (pending.length === 0) return;
    const reason = "Today's rules need an approval, and one in the journal does not count.";
    throw new Stop(first, reason, { ending: { outcome: "paused", pending, reason } });
  }

  async call(id: string, facts: Fact[]): Promise<void> {
    const run = this.#run;
    const recorded = new Map(resultsIn(facts).map((result) => [result.id, result]));
    const result = recorded.get(id);
    if (!result) return;
    if (standsAsRecorded(result)) {
      return run.notice(
        `${result.tool} is not called: its result (${result.status}) is taken from the journal.`,
      );
    }
    const permission = !facts.some((fact) => fact.type === "intent") && (await this.#permission(id));
    if (permission && "allowedBy" in permission) {
      const diff = `--- recorded\n+++ now\n-${result.status}\n+allowed by ${permission.allowedBy}`;
      throw new Stop(result, `${result.tool} did not run then, and would now. It was not called.`, { diff });
    }

    // A script's calls are compared as they finish, so that it goes no further than the first difference.
    let stop: Stop | undefined;
    const texts = new Map<string, string>();
    for (const one of recorded.values()) texts.set(one.id, await this.#recordedText(one));
    const stored = (run.parts.store as ShadowStore).results;
    run.hooks.onEvent = (event) => {
      this.#hooks.onEvent?.(event);
      const now = event.type === "result" && run.history.conversation.records.get(event.id)?.result;
      if (!now || run.halted) return;
      this.compared++;
      const then = recorded.get(now.id);
      // If the journal came without its stored results, only the previews can be compared.
      const whole = then?.stored && texts.get(now.id) === textOf(then) ? undefined : stored.get(now.id);
      const today = textOf(now, whole).replaceAll(run.parts.config.dir, () => this.#tape.header.dir);
      const diff = diffOf(texts.get(now.id) ?? "no such call", today, result.at);
      if (!diff) return;
      stop = new Stop(then ?? result, `${now.tool} now gives another result (call ${now.id}).`, { diff });
      run.interrupt();
    };
    await call(run, id);
    const ending = run.halted;
    if (stop) throw stop;
    if (ending) throw new Stop(result, "reason" in ending ? ending.reason : "", { ending });
  }

  close(): void {
    this.#run.close();
  }

  #meetTools(): void {
    const { history, catalog } = this.#run;
    // Today's --allow is for the tools as they are today.
    history.accepted.clear();
    const changed = (history.setup?.tools ?? []).flatMap(({ source }) =>
      source && catalog?.get(source)?.hash !== source.hash ? realName(source) : [],
    );
    if (changed.length > 0)
      this.#run.notice(`Changed or gone since the run: ${clip(changed.join(", "), 500)}`);
  }

  /** Undefined for one of the host's own tools, and for a call that is not valid. */
  async #permission(id: string) {
    const run = this.#run;
    const asked = run.history.conversation.calls.find((one) => one.id === id);
    const vetted = asked && run.catalog && (await vet(run, run.catalog, asked));
    return vetted && "tool" in vetted ? permit(run, id, vetted) : undefined;
  }

  async #recordedText(result: ResultFact): Promise<string> {
    return textOf(result, result.stored ? await this.#tape.getResult(result.id) : undefined);
  }
}

/** `whole` takes the place of a stored result's preview. */
function textOf({ tool, status, content }: ResultFact, whole?: string): string {
  const blocks = content.map(blockText);
  return [`${tool}: ${status}`, ...(whole === undefined ? blocks : [whole, ...blocks.slice(1)])].join("\n");
}
