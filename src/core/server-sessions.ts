// The sessions that a run's calls have had with servers, any of which may hold state that the model counts on.
import type { Fact, FactOf } from "./facts.ts";
import { canonical, type JsonObject } from "./json.ts";
import { BY_PAUSE } from "./outcomes.ts";

/** A result's `session`, where the server keeps none. */
export const NO_SESSION = "none";
/** Begins the name of a session that consists of cookies alone. */
export const COOKIE_SESSION = "cookies-";
/** Who turned a call down, when the session that it was meant for had ended. */
export const BY_RESTART = "a restart of the server";

type Decision = FactOf<"decision">;

export class ServerSessions {
  /** By id, with a tool that was called in each. A session leaves once the model is told of its end. */
  readonly used = new Map<string, string>();
  /** Intents with no result yet, by call id. */
  readonly #open = new Map<string, FactOf<"intent">>();
  /** Approvals of single calls, by call id. */
  readonly #approved = new Map<string, Decision>();
  /** Approvals of calls that a restart or a pause held back, by call id. */
  readonly #held = new Map<string, { decision: Decision; args: string }>();

  add(fact: Fact): void {
    switch (fact.type) {
      case "intent":
        this.#open.set(fact.id, fact);
        break;
      case "open":
        // The process died during these calls, so their sessions are not on record.
        for (const { id, tool } of this.#open.values()) this.used.set(id, tool);
        this.#open.clear();
        break;
      case "script":
        // It starts from its first line, and so counts on nothing.
        this.used.clear();
        break;
      case "result":
        this.#addResult(fact);
        break;
      case "note":
        for (const id of fact.sessionsEnded ?? []) this.used.delete(id);
        break;
      case "decision":
        if (fact.choice === "once") this.#approved.set(fact.id, fact);
        if (fact.from) this.#held.delete(fact.from);
        break;
      case "flags":
      case "user":
        this.#held.clear();
        break;
    }
  }

  /** The unspent approval of this very call, if it was held back. */
  heldApproval(tool: string, hash: string, args: () => JsonObject): Decision | undefined {
    return [...this.#held.values()].find(
      (held) => held.decision.tool === tool && held.decision.hash === hash && held.args === canonical(args()),
    )?.decision;
  }

  #addResult({ id, status, session, by, args }: FactOf<"result">): void {
    const [intent, decision] = [this.#open.get(id), this.#approved.get(id)];
    this.#open.delete(id);
    this.#approved.delete(id);
    if ((by === BY_RESTART || by === BY_PAUSE) && decision)
      this.#held.set(id, { decision, args: canonical(intent?.args ?? args) });
    if (!intent || intent.by === "the host") return;
    // Journals of format 1 name no sessions, and theirs have all ended.
    if (status !== "not_started" && session !== NO_SESSION) this.used.set(session ?? id, intent.tool);
  }
}
