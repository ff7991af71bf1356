// The runs that a served agent's callers may go on with, and the servers that are kept for them.
import { randomBytes } from "node:crypto";
import type { Fact, Flags } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import type { Pool } from "../../mcp/pool.ts";
import { digest } from "../../platform/paths.ts";
import type { Host } from "../../runtime/agent.ts";
import { newRunId } from "../../store/store.ts";

/** A conversation's servers wait this long for its next message, and only those of the latest few do. */
const KEEP_MS = 10 * 60_000;
const MOST_KEPT = 8;

const ID = /^([\d-]{19}[\da-f]{6}-[\da-f]{32})-([\da-f]{8})$/;

export class Conversations {
  readonly #parts: Host["parts"];
  readonly #flags: Flags;
  readonly #kept = new Map<string, { servers: Pool; timer: NodeJS.Timeout }>();
  readonly #closing = new Set<Promise<void>>();

  constructor(parts: Host["parts"], flags: Flags) {
    this.#parts = parts;
    this.#flags = flags;
  }

  /** A run id that cannot be guessed, since knowing it is what lets a caller go on. */
  newId(): string {
    const stem = `${newRunId()}-${randomBytes(16).toString("hex")}`;
    return `${stem}-${this.#markOf(stem)}`;
  }

  /** The last fact of `id`, if it is on record and a server like this one began it, before a restart or since. */
  async find(id: string): Promise<Fact | undefined> {
    const [, stem, mark] = ID.exec(id) ?? [];
    if (!stem || mark !== this.#markOf(stem)) return undefined;
    return (await this.#parts.store.ends(id))?.last;
  }

  /** The servers that were kept for `id`, if they still are. They are the taker's to keep or drop. */
  take(id: string): Pool | undefined {
    const kept = this.#kept.get(id);
    clearTimeout(kept?.timer);
    this.#kept.delete(id);
    return kept?.servers;
  }

  keep(id: string, servers: Pool): void {
    this.#kept.set(id, { servers, timer: setTimeout(() => this.drop(this.take(id)), KEEP_MS) });
    for (const old of [...this.#kept.keys()].slice(0, -MOST_KEPT)) this.drop(this.take(old));
  }

  drop(servers: Pool | undefined): void {
    if (!servers) return;
    const closing = servers.close().finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }

  async close(): Promise<void> {
    for (const id of this.#kept.keys()) this.drop(this.take(id));
    await Promise.all(this.#closing);
  }

  /** A run keeps the flags that it began with, so one begun under looser flags must not pass for ours. */
  #markOf(stem: string): string {
    const { path, dir } = this.#parts.config;
    return digest(canonical([stem, path, dir, this.#flags])).slice(0, 8);
  }
}
