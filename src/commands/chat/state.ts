// A chat's agent and session, and what it shows of them.

import { loadConfig } from "../../config/load.ts";
import type { Config } from "../../config/types.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { AgentEvent, RunResult } from "../../core/events.ts";
import type { Catalog } from "../../mcp/catalog.ts";
import { Host } from "../../runtime/agent.ts";
import type { Hooks, UserMessage } from "../../runtime/options.ts";
import type { OpenSession } from "../../runtime/session.ts";
import type { Store } from "../../store/store.ts";
import { personHooks } from "../../terminal/person.ts";
import { catalogOf, onWarning } from "../shared/host.ts";
import { type AgentFlagOptions, flagsOf } from "../shared/options.ts";
import { recordsFor } from "../shared/store.ts";
import type { Editor } from "./editor.ts";
import { openView } from "./view.ts";

/** What is typed starts one piece of work, which Ctrl-C stops. */
export interface Work {
  signal: AbortSignal;
  stop(): void;
}

export class ChatState {
  session: OpenSession;
  readonly options: AgentFlagOptions;
  host: Host;
  editor: Editor | undefined;
  /** The latest that is known, for tab completion, which cannot wait. */
  catalog: Catalog | undefined;
  /** The notices that the last turn began with. Every resume gives them again. */
  #opening = new Set<string>();
  /** The person has asked for the config as it is now. */
  #reloaded = false;

  static async open(id: string, config: Config, store: Store, options: AgentFlagOptions): Promise<ChatState> {
    const host = new Host(config, { store, records: recordsFor(store, options), onWarning });
    return new ChatState(host, await host.open({ id, operator: true }), options);
  }

  private constructor(host: Host, session: OpenSession, options: AgentFlagOptions) {
    [this.host, this.session, this.options] = [host, session, options];
    this.#startServers();
  }

  async servers({ signal }: Work): Promise<Catalog> {
    this.catalog = await catalogOf(this.host, signal);
    return this.catalog;
  }

  /** With no message, goes on from where the run stopped. */
  send(message: UserMessage | undefined, work: Work): Promise<RunResult> {
    const flags = { ...flagsOf(this.options), ...(this.#reloaded && { acceptChanges: true }) };
    return this.watched(work, (hooks) => this.session.run({ ...flags, ...hooks, message }));
  }

  /** Does `job` with hooks that show its events and put its questions. */
  async watched<T>(work: Work, job: (hooks: Hooks) => Promise<T>): Promise<T> {
    const view = openView(() => this.session.progress.state.totals.costUsd, this.options.json === true);
    let asking: Promise<unknown> = Promise.resolve();
    const aside = <Answer>(prompt: () => Promise<Answer>) => {
      // A withdrawn question may still be clearing the screen when the next one comes.
      const answer = asking.then(() => view.aside(() => this.editor?.lend(prompt) ?? prompt()));
      asking = answer.catch(() => {});
      return answer;
    };
    const known = this.#opening;
    let replied = false;
    const onEvent = (event: AgentEvent) => {
      if (event.type === "start") this.#opening = new Set();
      replied ||= event.type === "reply";
      if (event.type === "notice" && !replied) {
        this.#opening.add(event.text);
        if (known.has(event.text)) return;
      }
      view.show(event);
    };
    try {
      return await job({ ...personHooks(work.stop, aside), signal: work.signal, onEvent });
    } finally {
      await asking;
      view.close();
    }
  }

  /** Throws, with the old config still in force, if the new one is broken or leaves no way to run. */
  async reload(work: Work): Promise<Catalog> {
    const old = this.host.parts.config;
    const config = loadConfig(old.path, { dir: old.dir });
    // The old servers go first, since the new ones may need their ports and locks.
    await this.#restart(config);
    try {
      const catalog = await this.servers(work);
      const causes = catalog.failures.map(({ server, message }) => `\n${server.name}: ${message}`);
      if (catalog.unusable) throw new ToolhelmError("servers", catalog.unusable + causes.join(""));
      this.#reloaded = true;
      return catalog;
    } catch (error) {
      await this.#restart(old);
      throw error;
    }
  }

  async #restart(config: Config): Promise<void> {
    await this.host.close();
    const { store, records } = this.host.parts;
    this.host = new Host(config, { store, records, onWarning });
    this.session = await this.host.open({ id: this.session.id, operator: true });
    this.#startServers();
  }

  /** The servers start while the person types. */
  #startServers(): void {
    const { host } = this;
    void host.parts.servers.catalog().then((catalog) => {
      if (this.host === host) this.catalog = catalog;
    });
  }
}
