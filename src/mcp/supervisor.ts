// Keeps one server running: starts it on demand, restarts it with backoff, and knows what it offers.
import { setImmediate as afterInput, setTimeout as sleep } from "node:timers/promises";
import type { ServerConfig } from "../config/types.ts";
import { messageOf } from "../core/errors.ts";
import { abortable } from "../platform/abort.ts";
import { connect, mayPass } from "./connect.ts";
import type { Connection } from "./connection.ts";
import { type Link, Unsent } from "./link.ts";
import { fetchOffer, type Offer } from "./listing.ts";
import { droppedVariables } from "./stdio/environment.ts";
import { StdioLink } from "./stdio/link.ts";
import type { Listing, ServerOptions } from "./types.ts";

/** The wait before each start in a row that no answered call has followed. After the last, it rests. */
const BACKOFF_MS = [0, 0, 100, 400, 1600];
const REST_SECONDS = 30;
/** The waits within one start, while an HTTP server is down or busy. A required one repeats the last. */
const RETRY_MS = [100, 400, 1000, 1500, 2000];
/** Before a server that has never started is tried again. It doubles each time, up to the rest. */
const LATER_MS = 1000;
/** The least time that a server gets to show that it still reads. */
const SIGN_OF_LIFE_SECONDS = 2;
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
  /** When a server that has never started gets its next try, by `performance.now()`. */
  #nextTry = 0;
  /** The try that `list` waits for. */
  #awaited = true;
  /** The connection on which the server showed that it needs the older protocol. */
  #outgrown: Connection | undefined;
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

  /**
   * A server that has crashed stays down, with its last listing, until a call needs it. One that has never
   * started is tried again now and then, and nobody waits for that.
   */
  async list(fresh = false): Promise<Listing> {
    if (!this.#session && this.#awaited) await this.session().catch(() => {});
    else if (!this.#session && performance.now() >= this.#nextTry) this.session().catch(() => {});
    await this.#noticesRead;
    if (this.#session) await this.refresh(fresh);
    return this.#listing ?? { tools: [], prompts: [], failure: CLOSED };
  }

  /** If the server has never started, the next listing tries it at once, and waits. */
  revive(): void {
    if (!this.#session) [this.#awaited, this.#starts] = [true, 0];
  }

  /** Throws Unsent if the server cannot be had. Callers that come during a start share it. */
  async session(): Promise<Session> {
    if (this.#closed) throw new Unsent(CLOSED);
    if (this.#process && this.connection?.doubtful) await this.#inTurn(() => this.#checkReading());
    if (this.#session && !this.#session.connection.lost) return this.#session;
    this.#starting ??= this.#inTurn(() => this.#start()).finally(() => {
      this.#starting = undefined;
    });
    return this.#starting;
  }

  /** Fetches the lists again if they have changed. If that fails, the old ones stay. */
  refresh(fresh = false): Promise<void> {
    return this.#inTurn(async () => {
      const session = this.#session;
      if (!session || session.connection.lost) return;
      const { expires, dueFrom } = session.offer;
      if (!session.connection.stale && performance.now() < Math.min(expires, fresh ? dueFrom : expires))
        return;
      session.offer.expires = session.offer.dueFrom = Number.POSITIVE_INFINITY;
      const { timeoutSeconds } = this.#config;
      const fetched = this.#limited(timeoutSeconds, (signal) => this.#fetchOffer(session.connection, signal));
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
    const offer = this.#session?.offer;
    if (offer && Number.isFinite(offer.dueFrom)) offer.dueFrom = 0;
    // Over HTTP a notice of change has a stream of its own, and can be read just after a reply that it preceded.
    if (this.#config.launch.transport === "http")
      this.#noticesRead = sleep(NOTICE_LAG_MS).then(() => afterInput());
  }

  /** The server is about to be sent a write, which it may save only as it leaves. */
  noteWrite(): void {
    const { name } = this.#config;
    if (this.#process)
      this.#process.onKill = (text) => this.#options.onWarning?.(`The server "${name}" ${text}`);
  }

  /** From the next call on. False if that is settled: by the config, or by having been tried. */
  useOlderProtocol(connection: Connection, reason: string): boolean {
    if (this.#config.protocol || this.#process || (this.#outgrown ?? connection) !== connection) return false;
    this.#outgrown = connection;
    connection.spend(reason);
    return true;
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
    // Only the first of several failures in a row is worth waiting out.
    const patient = !this.#lastFailure && this.#config.launch.transport !== "stdio";
    this.#lastFailure = "";
    try {
      // The old process may still be saving, or hold what the new one needs.
      await this.#process?.close();
      this.#session = await this.#limited(this.#config.startSeconds + backoff / 1000, async (signal) => {
        for (let wait: number | undefined = backoff, tries = 0; ; ) {
          if (wait) await abortable(sleep(wait, undefined, { signal }), signal);
          try {
            return { ...(await this.#open(signal)), restarted: before?.lost };
          } catch (error) {
            wait = RETRY_MS[tries++] ?? (this.#config.required ? RETRY_MS.at(-1) : undefined);
            if (!patient || !wait || !mayPass(error)) throw error;
            this.#lastFailure = messageOf(error);
          }
        }
      });
      this.#lastFailure = "";
    } catch (error) {
      this.#lastFailure = [this.#explain(error), ...this.#launchWarnings()].join("\n");
      this.#nextTry = performance.now() + Math.min(LATER_MS * 2 ** (this.#starts - 1), REST_SECONDS * 1000);
      if (!this.#session) this.#publish({ tools: [], prompts: [], failure: this.#lastFailure });
      throw new Unsent(this.#lastFailure);
    } finally {
      this.#awaited = false;
    }
    this.#publish(this.#session.offer.listing);
    return this.#session;
  }

  async #open(signal: AbortSignal): Promise<Session> {
    let link: Link | undefined;
    const onLink = (made: Link) => {
      link = made;
      this.#adopt(made);
    };
    try {
      const era = this.#outgrown && "legacy";
      const connection = await connect(this.#config, this.#options, { signal, onLink, era });
      let offer = await this.#fetchOffer(connection, signal);
      // Servers often add tools just after the handshake.
      if (connection.stale) offer = await this.#fetchOffer(connection, signal);
      return { connection, offer };
    } catch (error) {
      void link?.close();
      throw error;
    }
  }

  async #fetchOffer(connection: Connection, signal: AbortSignal): Promise<Offer> {
    const offer = await fetchOffer(connection, signal);
    const warnings = [...this.#launchWarnings(), ...(offer.listing.warnings ?? [])];
    return warnings.length > 0 ? { ...offer, listing: { ...offer.listing, warnings } } : offer;
  }

  #launchWarnings(): string[] {
    const { launch } = this.#config;
    return launch.transport === "stdio" ? droppedVariables(launch) : [];
  }

  /** A pipe takes a few calls unread, so a server that has stopped reading would only make each time out. */
  async #checkReading(): Promise<void> {
    const { connection } = this;
    if (!connection?.doubtful) return;
    const seconds = Math.max(this.#config.timeoutSeconds, SIGN_OF_LIFE_SECONDS);
    const asked = this.#limited(seconds, (signal) => connection.request("tools/list", {}, { signal }));
    const silent = (await asked.catch((error) => error)) === TIMED_OUT;
    connection.doubtful = false;
    // A server that does one thing at a time may be at work on another call.
    if (silent && connection.askers.idle) this.#process?.stopForNotReading();
  }

  #explain(error: unknown): string {
    if (this.#closed) return CLOSED;
    if (error !== TIMED_OUT) return messageOf(error);
    const detail = this.#lastFailure ? ` ${this.#lastFailure}` : (this.#process?.lastWords() ?? "");
    return `The server was not ready after ${this.#config.startSeconds} s (startSeconds).${detail}`;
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
