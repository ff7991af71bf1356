// One session with a server: the handshake, requests, and what the server sends of its own accord.
import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { type ElicitResult, ProtocolError, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import type { ServerConfig } from "../config/types.ts";
import type { JsonObject } from "../core/json.ts";
import { NO_SESSION } from "../core/server-sessions.ts";
import { clip } from "../core/text.ts";
import { RawClient } from "./client.ts";
import { within } from "./clock.ts";
import { Dropped, type Link, Rejected, TimedOut, Unsent } from "./link.ts";
import { type Asker, Askers } from "./questions.ts";
import type { Progress, ServerOptions } from "./types.ts";

export type Era = "auto" | "legacy" | "modern";

interface RequestOptions {
  signal: AbortSignal;
  onprogress?: (progress: Progress) => void;
  tool?: JsonObject | undefined;
  /** The call that it is part of. */
  asker?: Asker;
}

/** Our own clocks decide, so the SDK's gets the longest time that a timer can hold. */
const NEVER_MS = 2 ** 31 - 1;
/** Silence for this long starts the older handshake. */
const STDIO_PROBE_MS = 750;
/** Over HTTP silence mostly means a cold start or a busy machine, so it gets this share of `startSeconds`. */
const HTTP_PROBE_SHARE = 0.25;
const SUBSCRIBE_MS = 1000;

export class Connection {
  readonly client: RawClient;
  readonly config: ServerConfig;
  readonly askers = new Askers(() =>
    this.spend("A question from it could have been left over from an interrupted call."),
  );
  /** Whether the lists must be fetched again. */
  stale = true;
  /** A call has timed out, so the server may have stopped reading. */
  doubtful = false;
  readonly #link: Link;
  readonly #id = randomBytes(8).toString("hex");
  #subscribed = false;
  #waiting = 0;
  /** Why the connection is to end once its calls have. */
  #spent: string | undefined;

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
        (await this.askers.ask(config.name, params, mcpReq.signal)) as ElicitResult,
    );
    this.client.onreply = (response) => {
      if (!("error" in response && response.error.data instanceof Dropped)) this.askers.answered(response.id);
    };
    if (config.roots) this.client.setRequestHandler("roots/list", () => this.roots());
  }

  get modern(): boolean {
    return this.client.getProtocolEra() === "modern";
  }

  /** Our own name for it, since the server's session id is a credential. */
  get session(): string {
    return this.#link.hasSession ? this.#id : (this.#link.cookieSession ?? NO_SESSION);
  }

  /** Why it can carry no more requests, once that is so. */
  get lost(): string | undefined {
    return (this.askers.idle ? this.#spent : undefined) ?? this.#link.lost;
  }

  /** Has the next call that finds it idle open another. */
  spend(reason: string): void {
    if (!this.#link.lost) this.#spent ??= reason;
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
    { tool, asker, ...options }: RequestOptions,
  ): Promise<JsonObject> {
    if (this.lost) throw new Unsent(this.lost);
    const mirrored = this.modern && this.config.launch.transport !== "stdio" ? tool : undefined;
    const began = performance.now();
    let sent: number | undefined;
    const onSend = (id: number) => {
      sent = id;
      if (asker) this.#link.claim?.(id, asker.user);
      if (asker && !this.modern && method !== "tasks/get") this.askers.sent(id, asker);
    };
    this.#waiting++;
    try {
      return await this.client.raw(method, params, { ...options, onSend, timeout: NEVER_MS }, mirrored);
    } catch (error) {
      if (options.signal.aborted) throw this.#givenUp(options.signal.reason, began);
      if (error instanceof Unsent || error instanceof Rejected) this.askers.answered(sent);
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

  #givenUp(reason: unknown, began: number): unknown {
    if (!(reason instanceof TimedOut)) return reason;
    this.doubtful = true;
    const { message = "", at = 0 } = this.#link.unnamedError ?? {};
    if (at < began) return reason;
    const said = `Meanwhile the server sent an error that named no request: ${clip(message, 1000)}`;
    return new TimedOut(`${reason.message} ${said}`);
  }

  /** Closes once no request is waiting: each must learn for itself whether it was taken. */
  retire(): void {
    if (this.#waiting === 0) void this.#link.close();
  }
}
