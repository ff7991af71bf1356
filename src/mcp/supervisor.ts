// Keeps one server running: starts it on demand, restarts it with backoff, and knows what it offers.
import { setImmediate as afterInput, setTimeout as sleep } from "node:timers/promises";
import type { ServerConfig } from "../config/types.ts";
import { messageOf } from "../core/errors.ts";
import { connect } from "./connect.ts";
import type { Connection } from "./connection.ts";
import { type Link, Unsent } from "./link.ts";
import { fetchOffer, type Offer } from "./listing.ts";
import { StdioLink } from "./stdio/link.ts";
import type { Listing, ServerOptions } from "./types.ts";

/** The wait before each start in a row that no answered call has followed. After the last, it rests. */
const BACKOFF_MS = [0, 0, 100, 400, 1600];
const REST_SECONDS = 30;
const NOTICE_LAG_MS = 3;
const CLOSED = "The server has been closed.";
const TIMED_OUT = "The server did not answer in time.";

export interface Session {
  connection: Connection;
  offer: Offer;
  /** Why the session before this one ended, until a call has passed that on. */
  restarted?: string | undefined;
  refreshFailed?: boolean;
}

export class Supervisor {
  readonly #config: ServerConfig;
  readonly #options: ServerOptions;
  readonly #links = new Set<Link>();
  /** Cuts short the start or refresh under way. */
  #work: AbortController | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #starting: Promise<Session> | undefined;
  #session: Session | undefined;
  #listing: Listing | undefined;
  #process: StdioLink | undefined;
  #starts = 0;
  #lastStart = 0;
  #lastFailure = "";
  #noticesRead: Promise<void> | undefined;
  #closed = false;

  constructor(config: ServerConfig, options: ServerOptions) {
    this.#config = config;
    this.#options = options;
  }

  output(): { stderr: string[]; stray: string[] } {
    return this.#process?.output() ?? { stderr: [], stray: [] };
  }

  /** The connection that is open now, if one is. */
  get connection(): Connection | undefined {
    return this.#session?.connection.lost ? undefined : this.#session?.connection;
  }

  /** A server that is down stays down, with its last listing, until a call needs it. */
  async list(): Promise<Listing> {
    if (!this.#listing) await this.session().catch(() => {});
    await this.#noticesRead;
    await this.refresh();
    return this.#listing ?? { tools: [], prompts: [], failure: CLOSED };
  }

  /** Throws Unsent if the server cannot be had. Callers that come during a start share it. */
  async session(): Promise<Session> {
    if (this.#closed) throw new Unsent(CLOSED);
    if (this.#session && !this.#session.connection.lost) return this.#session;
    this.#starting ??= this.#inTurn(() => this.#start()).finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  /** Fetches the lists again if they have changed. If that fails, the old ones stay. */
  refresh(): Promise<void> {
    return this.#inTurn(async () => {
      const session = this.#session;
      if (!session || session.connection.lost) return;
      if (!session.connection.stale && performance.now() < session.offer.expires) return;
      session.offer.expires = Number.POSITIVE_INFINITY;
      const { timeoutSeconds } = this.#config;
      const fetched = this.#limited(timeoutSeconds, (signal) => fetchOffer(session.connection, signal));
      const offer = await fetched.catch(() => undefined);
      // One more try is made at the next look, and no more: a server that hangs would hold up every turn.
      if (!offer && !session.refreshFailed) session.connection.stale = true;
      session.refreshFailed = !offer;
      session.offer = offer ?? session.offer;
      this.#publish(session.offer.listing);
    });
  }

  /** The server has answered a call, so its next crash is treated as its first. */
  noteHealthy(): void {
    this.#starts = 1;
    // Over HTTP a notice of change has a stream of its own, and can be read just after a reply that it preceded.
    if (this.#config.launch.transport === "http")
      this.#noticesRead = sleep(NOTICE_LAG_MS).then(() => afterInput());
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#work?.abort(new Error(CLOSED));
    await Promise.all([this.#closeLinks(), this.#queue]);
    // A start that was under way may have made one more.
    await this.#closeLinks();
  }

  async #start(): Promise<Session> {
    const before = this.#session?.connection;
    before?.retire();
    if (this.#starts >= BACKOFF_MS.length && performance.now() - this.#lastStart < REST_SECONDS * 1000) {
      const rest = `The server failed ${this.#starts} times in a row, so it is left alone for ${REST_SECONDS} s.`;
      throw new Unsent(`${rest} ${this.#lastFailure || before?.lost}`);
    }
    const backoff = BACKOFF_MS[this.#starts++] ?? 0;
    this.#lastStart = performance.now();
    this.#lastFailure = "";
    let link: Link | undefined;
    const onLink = (made: Link) => {
      link = made;
      this.#adopt(made);
    };
    try {
      this.#session = await this.#limited(this.#config.startSeconds + backoff / 1000, async (signal) => {
        if (backoff) await sleep(backoff, undefined, { signal });
        const era = before && !before.modern && this.#process ? "legacy" : "auto";
        const connection = await connect(this.#config, this.#options, { signal, onLink, era });
        let offer = await fetchOffer(connection, signal);
        // Servers often add tools just after the handshake.
        if (connection.stale) offer = await fetchOffer(connection, signal);
        return { connection, offer, restarted: before?.lost };
      });
    } catch (error) {
      void link?.close();
      this.#lastFailure = this.#explain(error);
      this.#listing ??= { tools: [], prompts: [], failure: this.#lastFailure };
      throw new Unsent(this.#lastFailure);
    }
    this.#publish(this.#session.offer.listing);
    return this.#session;
  }

  #explain(error: unknown): string {
    if (this.#closed) return CLOSED;
    if (error !== TIMED_OUT) return messageOf(error);
    return `The server was not ready after ${this.#config.startSeconds} s (startSeconds).${this.#process?.lastWords() ?? ""}`;
  }

  #adopt(link: Link): void {
    for (const old of this.#links) if (old.finished) this.#links.delete(old);
    this.#links.add(link);
    if (link instanceof StdioLink) this.#process = link;
  }

  #closeLinks(): Promise<unknown> {
    return Promise.all([...this.#links].map((link) => link.close()));
  }

  #publish(listing: Listing): void {
    if (!this.#listing || JSON.stringify(listing) !== JSON.stringify(this.#listing)) this.#listing = listing;
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #limited<T>(seconds: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#closed) throw new Error(CLOSED);
    const controller = new AbortController();
    this.#work = controller;
    const timer = setTimeout(() => controller.abort(TIMED_OUT), seconds * 1000);
    return work(controller.signal).finally(() => clearTimeout(timer));
  }
}
