// Plays a journal's calls to a session on today's servers, under today's rules, and compares the results.
import { textOf } from "../../core/blocks.ts";
import type { AgentEvent, ToolCall } from "../../core/events.ts";
import type { Ending, Fact, FactOf, Flags, ReplyFact, ResultFact } from "../../core/facts.ts";
import { notStarted, type Outcome } from "../../core/outcomes.ts";
import { INPUT_ID } from "../../core/script.ts";
import { NO_USAGE } from "../../core/state.ts";
import { clip, realName } from "../../core/text.ts";
import { MemoryStore } from "../../store/memory-store.ts";
import type { Host } from "../agent.ts";
import type { CallerHooks } from "../options.ts";
import type { OpenSession, Turn } from "../session.ts";
import { blockText, diffOf } from "./difference.ts";
import { Playback } from "./playback.ts";
import type { Tape } from "./player.ts";
import { Stop } from "./stop.ts";
import { codeForCallsOf } from "./stopped-script.ts";

/** What a person, a flag, an interruption or a kill decided is not for today's servers to decide again. */
function stands({ status, by = "", pending }: ResultFact): boolean {
  if (pending) return true;
  if (status === "denied") return by === "the user" || by.startsWith("the --deny ");
  return status === "unknown" || status === "not_started" || status === "skipped";
}

/** Piped input and summaries are stored results too, and read_result may ask for them. */
class TapeStore extends MemoryStore {
  readonly #tape: Tape;

  constructor(tape: Tape) {
    super();
    this.#tape = tape;
  }

  override async getResult(id: string, key: string): Promise<string | undefined> {
    return (await super.getResult(id, key)) ?? this.#tape.getResult(key);
  }
}

export class LiveReplay {
  /** For the host that `play` is given. */
  readonly model: Playback;
  readonly #tape: Tape;
  readonly #rounds: (Fact & ReplyFact)[];
  /** The user's own script, as it last ran. An earlier try had changed nothing. */
  readonly #script: FactOf<"script"> | undefined;
  readonly #results = new Map<string, Fact & ResultFact>();
  /** The results of each script's calls. */
  readonly #inner = new Map<string, (Fact & ResultFact)[]>();
  /** The tool of each call that was started. */
  readonly #started = new Map<string, string>();
  /** The stored results of the call in progress, and of its script's calls. */
  readonly #stored = new Map<string, string | undefined>();
  /** For each script that was stopped, the code that is run in its place. */
  readonly #stopped = new Map<string, string>();
  /** The calls that have had a result today. */
  readonly #played = new Set<string>();
  #compared = 0;
  #stop: Stop | undefined;

  constructor(tape: Tape) {
    this.#tape = tape;
    for (const fact of tape.facts) {
      if (fact.type === "result") this.#results.set(fact.id, fact);
      if (fact.type === "intent") this.#started.set(fact.id, fact.tool);
    }
    for (const result of this.#results.values()) {
      const { parent } = result;
      if (parent && !this.#inner.get(parent)?.push(result)) this.#inner.set(parent, [result]);
    }
    for (const id of this.#inner.keys()) {
      const { status = "unknown", pending } = this.#results.get(id) ?? {};
      if (status === "unknown" || pending) this.#stopped.set(id, codeForCallsOf(id, tape.facts));
    }
    this.#script = tape.facts
      .filter((fact) => fact.type === "script")
      .findLast(({ id }) => this.#results.has(id) || this.#stopped.has(id));
    const callsOf = ({ content }: ReplyFact) =>
      content.flatMap((block) => {
        if (block.type !== "tool_use") return [];
        const code = this.#stopped.get(block.id);
        if (code !== undefined) return { ...block, input: { code } };
        // A call that was still waiting when the journal ends is left out.
        return this.#results.has(block.id) ? block : [];
      });
    this.#rounds = tape.facts
      .filter((fact) => fact.type === "reply")
      .filter((reply) => reply.next === "calls" && callsOf(reply).length > 0);
    this.model = new Playback(
      this.#rounds.map((reply) => ({
        got: { reply: { content: callsOf(reply), stop: "tool_use" }, usage: { ...NO_USAGE, input: 1 } },
      })),
      tape.facts.find((fact) => fact.type === "endpoint")?.found,
    );
  }

  /** Gives the number of results compared. Throws a Stop at the first difference. */
  async play(host: Host, flags: Flags, hooks: CallerHooks): Promise<number> {
    const { header, facts } = this.#tape;
    const message = facts.find((fact) => fact.type === "user")?.content;
    const setup = facts.find((fact) => fact.type === "setup");
    const script = this.#script && {
      script: this.#stopped.get(this.#script.id) ?? this.#script.code,
      scriptId: this.#script.id,
      input: await this.#tape.getResult(INPUT_ID),
    };
    if (!message || !(setup || script)) return 0;
    const notice = (text: string) => hooks.onEvent?.({ type: "notice", text });
    const stop = new AbortController();
    const halt = (found: Stop | undefined) => {
      this.#stop ??= found;
      if (found) stop.abort();
    };

    // As the run's user, with that user's memory and logins.
    await host.within({ user: header.user, store: new TapeStore(this.#tape) }, async (session) => {
      const { config, servers } = await session.parts();
      const catalog = await servers.catalog();
      const changed = (setup?.tools ?? []).flatMap(({ source }) =>
        source && catalog.get(source)?.hash !== source.hash ? realName(source) : [],
      );
      if (changed.length > 0) notice(`Changed or gone since the run: ${clip(changed.join(", "), 500)}`);
      const deny = [facts.find((fact) => fact.type === "open")?.flags.deny ?? [], flags.deny ?? []].flat();
      const opening = {
        message,
        ...script,
        allow: flags.allow,
        deny,
        model: setup?.model,
        maxCostUsd: Number.MAX_SAFE_INTEGER,
      };
      let halted = () => false;
      const listeners = {
        signal: AbortSignal.any([stop.signal, hooks.signal ?? []].flat()),
        recorded: (id: string) => this.#outcomeOf(id),
        beforeCall: (call: ToolCall) => halt(this.#unexpected(call)),
        onEvent: (event: AgentEvent) => {
          if (this.#stop) return;
          if (event.type === "result") this.#played.add(event.id);
          if (event.type === "call" && this.#stopped.has(event.id))
            return notice("This script was stopped, so only the calls that it had finished are made.");
          if (event.type === "result" && (this.#stopped.has(event.id) || this.#isUnfinished(event.id)))
            return;
          const then = event.type === "result" ? this.#results.get(event.id) : undefined;
          if (then && stands(then))
            return notice(
              `${then.tool} is not called: its result (${then.status}) is taken from the journal.`,
            );
          hooks.onEvent?.(event);
          if (then?.stored && this.#stored.get(then.id) === undefined)
            notice(`The journal's stored result of ${then.id} is missing, so only its preview is compared.`);
          if (event.type === "result" && !halted()) halt(this.#compare(event, session, config.dir));
        },
      };
      await session.stepwise({ ...hooks, ...opening, ...listeners }, (turn) => {
        halted = () => turn.halted() !== undefined;
        return this.#playRounds(turn);
      });
    });
    return this.#compared;
  }

  /** As the loop does, but one call at a time, so that nothing runs after the first difference. */
  async #playRounds({ steps, halted }: Turn): Promise<void> {
    for (const round of [this.#script ?? [], this.#rounds].flat()) {
      const stopped = (ending: Ending) => this.#stop ?? stopFor(round, ending);
      const { next } = await steps.generate();
      if (typeof next === "object") throw stopped(next);
      const plan = await steps.approve();
      if ("ending" in plan) throw stopped(plan.ending);
      for (const { id } of plan.calls) {
        this.#stored.clear();
        for (const one of [this.#results.get(id), ...(this.#inner.get(id) ?? [])])
          if (one?.stored) this.#stored.set(one.id, await this.#tape.getResult(one.id));
        await steps.call(id);
        const missed = halted() ? undefined : this.#missedBy(id);
        if (missed) throw missed;
      }
      await steps.answer();
      const ending = halted();
      if (ending) throw stopped(ending);
    }
  }

  #outcomeOf(id: string): Outcome | undefined {
    if (this.#stopped.has(id)) return undefined;
    if (this.#isUnfinished(id)) return notStarted("its script was stopped");
    const then = this.#results.get(id);
    return then && stands(then) ? { status: then.status, text: textOf(then.content) } : undefined;
  }

  /** Whether a stopped script's call had no result, or had one without the arguments that led to it. */
  #isUnfinished(id: string): boolean {
    const { status = "invalid" } = this.#results.get(id) ?? {};
    return status === "invalid" && this.#stopped.has(id.replace(/-\d+$/, "")) && !this.#stopped.has(id);
  }

  /** A script can give the same result with fewer calls. */
  #missedBy(script: string): Stop | undefined {
    const then = this.#inner.get(script)?.find(({ id }) => !this.#played.has(id));
    if (!then) return undefined;
    const diff = `--- recorded\n+++ now\n-${then.tool}: ${then.status}\n+no such call`;
    return new Stop(then, `${then.tool} was called then, and is not now (call ${then.id}).`, { diff });
  }

  #unexpected({ id, parent, tool }: ToolCall): Stop | undefined {
    if (this.#started.get(id) === tool) return undefined;
    const then = this.#results.get(id);
    const diff = `--- recorded\n+++ now\n-${then ? `${then.tool}: ${then.status}` : "no such call"}\n+${tool}: allowed`;
    return new Stop(this.#factOf(id, parent), `${tool} did not run then, and would now. It was not called.`, {
      diff,
    });
  }

  #compare(
    event: Extract<AgentEvent, { type: "result" }>,
    session: OpenSession,
    dir: string,
  ): Stop | undefined {
    const { id, parent, tool } = event;
    const [then, now] = [this.#results.get(id), session.progress.conversation.records.get(id)?.result];
    if (!now) return undefined;
    this.#compared++;
    const whole = this.#stored.get(id);
    // If the journal came without its stored results, only the previews can be compared.
    const today = wholeText(
      now,
      now.stored && (whole !== undefined || !then?.stored) ? event.text : undefined,
    );
    const at = this.#factOf(id, parent);
    const diff = diffOf(
      then ? wholeText(then, whole) : "no such call",
      today.replaceAll(dir, () => this.#tape.header.dir),
      at.at,
    );
    return diff ? new Stop(at, `${tool} now gives another result (call ${id}).`, { diff }) : undefined;
  }

  #factOf(id: string, parent = ""): Fact {
    return this.#results.get(id) ?? this.#results.get(parent) ?? this.#tape.header;
  }
}

function stopFor(at: Fact, ending: Ending): Stop {
  if (ending.outcome !== "paused") return new Stop(at, "reason" in ending ? ending.reason : "", { ending });
  const reason = "Today's rules need an approval, and one in the journal does not count.";
  return new Stop(at, reason, { ending: { ...ending, reason } });
}

/** `whole` takes the place of a stored result's preview. */
function wholeText({ tool, status, content }: ResultFact, whole?: string): string {
  const blocks = content.map(blockText);
  return [`${tool}: ${status}`, ...(whole === undefined ? blocks : [whole, ...blocks.slice(1)])].join("\n");
}
