// The servers of one config, started side by side and kept for as many runs as use them.
import { isDeepStrictEqual } from "node:util";
import type { ServerConfig } from "../config/types.ts";
import { Catalog, type Shelf, shelve } from "./catalog.ts";
import { recall, remember } from "./remembered.ts";
import type { Listing, Server } from "./types.ts";

export interface PoolOptions {
  open(config: ServerConfig): Server;
  /** Takes secrets out of what a server says. */
  clean<T>(value: T): T;
  /** Keep each server's first listing for the next launch. */
  remember: boolean;
}

/** JSON tells the order of keys, which reaches the prompt, but writes a number such as 1e999 as null. */
function isSame(a: Listing, b: Listing): boolean {
  return JSON.stringify(a) === JSON.stringify(b) && isDeepStrictEqual(a.tools, b.tools);
}

export class Pool {
  readonly #configs: ServerConfig[];
  readonly #options: PoolOptions;
  readonly #parent: Pool | undefined;
  readonly #servers = new Map<string, Server>();
  readonly #shelves = new Map<string, { listing: Listing; shelf: Shelf }>();
  /** Shelves made from memory, until their servers have spoken. */
  readonly #guesses = new Map<string, Shelf>();
  #catalog: Catalog | undefined;

  constructor(configs: ServerConfig[], options: PoolOptions, parent?: Pool) {
    this.#configs = configs;
    this.#options = options;
    this.#parent = parent;
  }

  /** A pool for one run, which starts its own copy of each server that is not `shared` when it first calls it. */
  fork(): Pool {
    return new Pool(this.#configs, { ...this.#options, remember: false }, this);
  }

  server(config: ServerConfig): Server {
    if (this.#parent && config.shared) return this.#parent.server(config);
    const server = this.#servers.get(config.name) ?? this.#options.open(config);
    this.#servers.set(config.name, server);
    return server;
  }

  /** The same object for as long as no server's listing changes. */
  async catalog(): Promise<Catalog> {
    if (this.#parent && this.#servers.size === 0) return this.#parent.catalog();
    const shelves = await Promise.all(this.#configs.map((config) => this.shelf(config)));
    if (!this.#catalog?.shelves.every((shelf, i) => shelf === shelves[i]))
      this.#catalog = new Catalog(shelves);
    return this.#catalog;
  }

  /** What `catalog` will probably be, if some server has yet to say. A `required` one is waited for. */
  async guess(): Promise<Catalog | undefined> {
    if (!this.#options.remember || this.#catalog) return undefined;
    const listings = this.#configs.map(recall);
    if (listings.includes(undefined)) return undefined;
    const catalog = new Catalog(
      await Promise.all(
        this.#configs.map((config, i) =>
          config.required ? this.shelf(config) : this.#guessShelf(config, listings[i] as Listing),
        ),
      ),
    );
    return catalog.unusable ? undefined : catalog;
  }

  #guessShelf(config: ServerConfig, listing: Listing): Shelf {
    const shelf = this.#guesses.get(config.name) ?? shelve(config, listing);
    this.#guesses.set(config.name, shelf);
    return shelf;
  }

  /** Lets each server that failed to start be tried again. */
  revive(): void {
    for (const [name, { listing }] of this.#shelves) {
      if (!listing.failure) continue;
      void this.#servers.get(name)?.close();
      this.#servers.delete(name);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#servers.values()].map((server) => server.close()));
  }

  /** What one server offers now. */
  async shelf(config: ServerConfig): Promise<Shelf> {
    if (this.#parent && !this.#servers.has(config.name)) return this.#parent.shelf(config);
    const listing = await this.server(config).list();
    const known = this.#shelves.get(config.name);
    if (known?.listing === listing) return known.shelf;
    const clean = this.#options.clean(listing);
    const guess = this.#guesses.get(config.name);
    this.#guesses.delete(config.name);
    // A right guess is already bridged, and already remembered.
    const guessed = guess && isSame(guess.listing, clean);
    const shelf = guessed ? guess : shelve(config, clean);
    this.#shelves.set(config.name, { listing, shelf });
    if (!known && !guessed && this.#options.remember) remember(config, shelf.listing);
    return shelf;
  }
}
