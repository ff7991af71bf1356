// One session with a server: the handshake, requests, and what the server sends of its own accord.
import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { type ElicitResult, ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import type { ServerConfig } from "../config/types.ts";
import type { JsonObject } from "../core/json.ts";
import { NO_SESSION } from "../core/server-sessions.ts";
import { RawClient } from "./client.ts";
import { within } from "./clock.ts";
import { Dropped, type Link, Rejected, Unsent } from "./link.ts";
import { type Asker, askAmong } from "./questions.ts";
import type { Progress, ServerOptions } from "./types.ts";

export type Era = "auto" | "legacy" | "modern";

interface RequestOptions {
  signal: AbortSignal;
  onprogress?: (progress: Progress) => void;
  tool?: JsonObject | undefined;
}

/** Our own clocks decide, so the SDK's gets the longest time that a timer can hold. */
const NEVER_MS = 2 ** 31 - 1;
/** Silence for this long starts the older handshake. A newer server that was only slow then says so. */
const STDIO_PROBE_MS = 750;
/** Over HTTP silence mostly means a cold start or a busy machine, so it gets this share of `startSeconds`. */
const HTTP_PROBE_SHARE = 0.25;
const SUBSCRIBE_MS = 1000;

export class Connection {
  readonly client: RawClient;
  readonly config: ServerConfig;
  /** The calls under way, one of which any question from the server belongs to. */
  readonly askers = new Set<Asker>();
  /** Whether the lists must be fetched again. */
  stale = true;
  readonly #link: Link;
  readonly #id = randomBytes(8).toString("hex");
  #subscribed = false;
  #waiting = 0;

  constructor(config: ServerConfig, options: ServerOptions, link: Link, era: Era) {
    this.config = config;
    this.#link = link;
    const probeMs =
      config.launch.transport === "stdio" ? STDIO_PROBE_MS : config.startSeconds * 1000 * HTTP_PROBE_SHARE;
    this.client = new RawClient({
      capabilities: {
        elicitation: { form: {}, url: {} },
        extensions: { "io.modelcontextprotocol/tasks": {} },
        ...(config.roots && { roots: {} }),
      },
      versionNegotiation:
        era === "modern" ? { mode: { pin: "2026-07-28" } } : { mode: era, probe: { timeoutMs: probeMs } },
      ...(options.tracing && { openTelemetry: true }),
    });
    this.client.fallbackNotificationHandler = async ({ method }) => {
      if (/^notifications\/(tools|prompts)\/list_changed$/.test(method)) this.stale = true;
    };
    this.client.setRequestHandler(
      "elicitation/create",
      async ({ params }, { mcpReq }) =>
        (await askAmong([...this.askers], config.name, params, mcpReq.signal)) as ElicitResult,
    );
    if (config.roots) this.client.setRequestHandler("roots/list", () => this.roots());
  }

  get modern(): boolean {
    return this.client.getProtocolEra() === "modern";
  }

  /** Our own name for it, since the server's session id is a credential. */
  get session(): string {
    return this.#link.hasSession ? this.#id : NO_SESSION;
  }

  /** Why it can carry no more requests, once that is so. */
  get lost(): string | undefined {
    return this.#link.lost;
  }

  open(): Promise<void> {
    return this.client.connect(this.#link.transport(), { timeout: NEVER_MS });
  }

  roots(): { roots: { uri: string; name: string }[] } {
    const folders = this.config.roots ?? [];
    return { roots: folders.map((path) => ({ uri: pathToFileURL(path).href, name: basename(path) })) };
  }

  /** Newer servers announce changes only to those who ask. */
  async subscribe(): Promise<void> {
    const { tools, prompts } = this.client.getServerCapabilities() ?? {};
    if (this.#subscribed || !this.modern || !(tools?.listChanged || prompts?.listChanged)) return;
    this.#subscribed = true;
    const filter = { toolsListChanged: !!tools?.listChanged, promptsListChanged: !!prompts?.listChanged };
    const opened = this.client.listen(filter).then(
      ({ closed }) => {
        void closed.then(() => {
          this.#subscribed = false;
          this.stale = true;
        });
      },
      // Its tools still work without notices of change.
      () => {},
    );
    await within(SUBSCRIBE_MS, opened);
  }

  /** The result, unchecked. Throws Rejected, Unsent, the signal's reason, or whatever lost the reply. */
  async request(
    method: string,
    params: JsonObject,
    { tool, ...options }: RequestOptions,
  ): Promise<JsonObject> {
    if (this.lost) throw new Unsent(this.lost);
    const mirrored = this.modern && this.config.launch.transport !== "stdio" ? tool : undefined;
    this.#waiting++;
    try {
      return await this.client.raw(method, params, { ...options, timeout: NEVER_MS }, mirrored);
    } catch (error) {
      options.signal.throwIfAborted();
      if (error instanceof ProtocolError)
        throw error.data instanceof Error ? error.data : new Rejected(error);
      if (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed) {
        throw new Dropped(this.lost ?? "The connection was closed.");
      }
      throw error;
    } finally {
      this.#waiting--;
      if (this.lost) this.retire();
    }
  }

  /** Closes once no request is waiting: each must learn for itself whether it was taken. */
  retire(): void {
    if (this.#waiting === 0) void this.#link.close();
  }
}
