// The servers of one config, started side by side and kept for as many runs as use them.
import { isDeepStrictEqual } from "node:util";
import type { ServerConfig } from "../config/types.ts";
import { bridgeListing, Catalog, type ServerTools } from "./catalog.ts";
import { recall, remember } from "./remembered.ts";
import type { Listing, Server } from "./types.ts";

export interface PoolOptions {
  open(config: ServerConfig): Server;
  /** Takes secrets out of what a server says. */
  clean<T>(value: T): T;
  /** Keep each server's first listing for the next launch. */
  remember: boolean;
}

export interface Member {
  config: ServerConfig;
  /** Another pool that runs this server. */
  from?: Pool;
  /** `from` only lists its tools, until the first call starts a copy here. */
  copy?: boolean;
}

/** JSON tells the order of keys, which reaches the prompt, but writes a number such as 1e999 as null. */
function isSame(a: Listing, b: Listing): boolean {
  return JSON.stringify(a) === JSON.stringify(b) && isDeepStrictEqual(a.tools, b.tools);
}

export class Pool {
  readonly #members: Map<string, Member>;
  readonly #options: PoolOptions;
  readonly #running = new Map<string, Server>();
  readonly #bridged = new Map<string, { listing: Listing; tools: ServerTools }>();
  /** Made from memory, until their servers have spoken. */
  readonly #guesses = new Map<string, ServerTools>();
  /** The one pool that lists all of this one's servers, and whose catalog serves until a copy starts. */
  readonly #parent: Pool | undefined;
  #catalog: Catalog | undefined;
  /** A fork that has no copy to start holds nothing of a run's own, so one serves them all. */
  #commonFork: Pool | undefined;

  constructor(members: Member[], options: PoolOptions) {
    this.#members = new Map(members.map((member) => [member.config.name, member]));
    this.#options = options;
    const first = members[0]?.from;
    const whole =
      first && first.#members.size === members.length && members.every(({ from }) => from === first);
    this.#parent = whole ? first : undefined;
  }

  /** A pool for one run, which starts its own copy of each server that is not `shared` when it first calls it. */
  fork(): Pool {
    if (this.#commonFork) return this.#commonFork;
    const members = [...this.#members.values()].map(({ config }) => ({
      config,
      from: this,
      copy: !config.shared,
    }));
    const fork = new Pool(members, { ...this.#options, remember: false });
    if (!members.some(({ copy }) => copy)) this.#commonFork = fork;
    return fork;
  }

  server({ name }: { name: string }): Server {
    const { config, from, copy } = this.#member(name);
    if (from && !copy) return from.server(config);
    const server = this.#running.get(name) ?? this.#options.open(config);
    this.#running.set(name, server);
    return server;
  }

  /** The one that lists its tools, which is not this pool's own copy unless that has started. */
  lister({ name }: { name: string }): Server {
    const { config, from } = this.#member(name);
    return from && !this.#running.has(name) ? from.lister(config) : this.server(config);
  }

  /** The session that a call would go to, if one is open. Starts nothing. */
  sessionOf({ name }: { name: string }): string | undefined {
    const { config, from, copy } = this.#member(name);
    return from && !copy ? from.sessionOf(config) : this.#running.get(name)?.session;
  }

  /** The same object for as long as no server's listing changes. `fresh` is for a request to the model. */
  async catalog(fresh = false): Promise<Catalog> {
    if (this.#parent && this.#running.size === 0) return this.#parent.catalog(fresh);
    const servers = await Promise.all(
      [...this.#members.values()].map(({ config }) => this.toolsOf(config, fresh)),
    );
    if (!this.#catalog?.servers.every((tools, i) => tools === servers[i]))
      this.#catalog = new Catalog(servers);
    return this.#catalog;
  }

  /** What `catalog` will probably be, if some server has yet to say. A `required` one is waited for. */
  async guess(): Promise<Catalog | undefined> {
    if (!this.#options.remember || this.#catalog) return undefined;
    const configs = [...this.#members.values()].map(({ config }) => config);
    const listings = configs.map(recall);
    if (listings.includes(undefined)) return undefined;
    const catalog = new Catalog(
      await Promise.all(
        configs.map((config, i) =>
          config.required ? this.toolsOf(config) : this.#guessTools(config, listings[i] as Listing),
        ),
      ),
    );
    return catalog.unusable ? undefined : catalog;
  }

  #guessTools(config: ServerConfig, listing: Listing): ServerTools {
    const tools = this.#guesses.get(config.name) ?? bridgeListing(config, listing);
    this.#guesses.set(config.name, tools);
    return tools;
  }

  /** The next catalog waits for another try at each server that failed to start. */
  revive(): void {
    for (const server of this.#running.values()) server.revive();
  }

  /** Stops the servers that this pool started. */
  async close(): Promise<void> {
    await Promise.all([...this.#running.values()].map((server) => server.close()));
  }

  /** What one server offers now. */
  async toolsOf({ name }: { name: string }, fresh = false): Promise<ServerTools> {
    const { config, from } = this.#member(name);
    if (from && !this.#running.has(name)) return from.toolsOf(config, fresh);
    const listing = await this.server(config).list(fresh);
    const known = this.#bridged.get(name);
    if (known?.listing === listing) return known.tools;
    const clean = this.#options.clean(listing);
    const guess = this.#guesses.get(name);
    this.#guesses.delete(name);
    // A right guess is already bridged, and already remembered.
    const guessed = guess && isSame(guess.listing, clean);
    const tools = guessed ? guess : bridgeListing(config, clean);
    this.#bridged.set(name, { listing, tools });
    if (!known && !guessed && this.#options.remember) remember(config, tools.listing);
    return tools;
  }

  #member(name: string): Member {
    const member = this.#members.get(name);
    if (!member) throw new Error(`There is no server "${name}" in this pool.`);
    return member;
  }
}
