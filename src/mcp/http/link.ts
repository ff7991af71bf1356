// A server reached over Streamable HTTP, or over the older HTTP with server-sent events.

import {
  type FetchLike,
  type JSONRPCMessage,
  type RequestId,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import type { HttpLaunch, ServerConfig } from "../../config/types.ts";
import { isObject, markNumbers, unmarkBody } from "../../core/json.ts";
import { parseExact } from "../../core/json-text.ts";
import { firstLine } from "../../core/text.ts";
import { within } from "../clock.ts";
import { Dropped, failedReply, type Link, NoReply, Rejected, Unsent } from "../link.ts";
import type { ServerOptions } from "../types.ts";
import { isUnnamedError, UnnamedErrors } from "../unnamed-errors.ts";
import { Cookies } from "./cookies.ts";
import { type Fetcher, serverFetch } from "./fetch.ts";

const GOODBYE_MS = 500;
/** Of our replies to the server's own requests, each of which holds a socket until it is taken. */
const MOST_REPLIES_IN_FLIGHT = 100;
const RECONNECT = {
  initialReconnectionDelay: 250,
  reconnectionDelayGrowFactor: 2,
  maxReconnectionDelay: 2000,
  maxRetries: 3,
};

export class HttpLink implements Link {
  lost: string | undefined;
  finished = false;
  readonly #launch: HttpLaunch;
  readonly #sse: boolean;
  readonly #fetch: Fetcher;
  readonly #cookies: Cookies;
  /** Whose each request is, while it is being sent. */
  readonly #users = new Map<unknown, string>();
  /** Only SSE needs it: otherwise an error comes in the answer to its own request. */
  readonly #unnamed: UnnamedErrors | undefined;
  #replies = 0;
  /** Lets go of the stream of each request that still waits. */
  readonly #streams = new Map<unknown, AbortController>();
  #transport: Transport | undefined;
  #closing: Promise<void> | undefined;

  constructor(config: ServerConfig, launch: HttpLaunch, options: ServerOptions, sse: boolean) {
    this.#launch = launch;
    this.#sse = sse;
    this.#cookies = new Cookies(launch.url);
    this.#unnamed = sse ? new UnnamedErrors() : undefined;
    this.#fetch = serverFetch(config, launch, options, this.#cookies);
  }

  get unnamedError(): Link["unnamedError"] {
    return this.#unnamed?.last;
  }

  claim(id: number, user: string | undefined): void {
    this.#cookies.endOpening(this.hasSession);
    if (user !== undefined) this.#users.set(id, user);
  }

  get hasSession(): boolean {
    return this.#sse || this.#transport?.sessionId !== undefined;
  }

  get cookieSession(): string | undefined {
    return this.#cookies.session;
  }

  transport(): Transport {
    const url = new URL(this.#launch.url);
    const requestInit = { headers: this.#launch.headers };
    let failure: unknown;
    const fetch: FetchLike = (address, init) => {
      const exact = unmarkBody(init);
      const user = this.#users.size > 0 ? this.#users.get(requestIdIn(init)) : undefined;
      return this.#fetch(address, exact, user, {
        oversized: (error) => this.#oversized(init, error),
        salvaged: (message) => this.#salvaged(init, message),
      }).catch((error) => {
        failure = error;
        throw error;
      });
    };
    const transport: Transport = this.#sse
      ? new SSEClientTransport(url, { requestInit, fetch })
      : new StreamableHTTPClientTransport(url, { requestInit, fetch, reconnectionOptions: RECONNECT });
    const start = transport.start.bind(transport);
    const send = transport.send.bind(transport);
    // The event source keeps only the text of an error, and ours say more than it does.
    transport.start = () => start().catch((error) => Promise.reject(failure ?? error));
    transport.send = (message, options) => this.#send(transport, send, message, options);
    transport.onerror = (error) => {
      if (!(error instanceof SseError)) return;
      // The event source would reconnect by itself, into a new session that has had no handshake.
      this.lost ??= "The server's event stream ended.";
      queueMicrotask(() => this.close());
    };
    transport.onmessage = (message) => {
      if (!("method" in message)) this.#streams.delete(message.id);
      if (!isUnnamedError(message)) this.#place(message);
    };
    this.#transport = transport;
    return transport;
  }

  close(): Promise<void> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  async #stop(): Promise<void> {
    const transport = this.#transport;
    const open = !this.lost;
    this.lost ??= "The connection was closed.";
    if (open && transport instanceof StreamableHTTPClientTransport) {
      // Ending the session is a courtesy: the server expires it in any case.
      await within(
        GOODBYE_MS,
        transport.terminateSession().catch(() => {}),
      );
    }
    await transport?.close();
    this.finished = true;
  }

  async #send(
    transport: Transport,
    send: Transport["send"],
    message: JSONRPCMessage,
    options?: TransportSendOptions,
  ) {
    const isReply = !("method" in message);
    if (isReply && this.#replies >= MOST_REPLIES_IN_FLIGHT) {
      this.lost ??= "The server sent requests, and no longer took the replies.";
      return this.close();
    }
    if (isReply) this.#replies++;
    this.#unnamed?.sent(message);
    const id = requestId(message);
    let watched = options;
    // The SDK watches the streams of its subscriptions, but lets other requests wait on a dead stream.
    if (typeof id === "number" && !this.#sse) {
      const stream = new AbortController();
      const given = options?.requestSignal;
      given?.addEventListener("abort", () => this.#release(id), { once: true });
      this.#streams.set(id, stream);
      const onRequestStreamEnd = () => {
        if (!this.#streams.has(id)) return;
        transport.onmessage?.(
          failedReply(id, new Dropped("The connection ended before the server replied.")),
        );
      };
      watched = { ...options, requestSignal: stream.signal, onRequestStreamEnd };
    }
    try {
      await send(markNumbers(message), watched);
    } catch (error) {
      this.#streams.delete(id);
      // The SDK reads the probe's failure itself, to tell the era.
      throw "method" in message && message.method === "server/discover"
        ? error
        : this.#explain(transport, error);
    } finally {
      if (isReply) this.#replies--;
      this.#users.delete(id);
      if ("method" in message && message.method === "notifications/cancelled")
        this.#release(message.params?.requestId);
    }
  }

  #salvaged(init: RequestInit | undefined, found: JSONRPCMessage): void {
    const message = isUnnamedError(found) ? { ...found, id: requestIdIn(init) } : found;
    const stream = "method" in message ? undefined : this.#streams.get(message.id);
    if (isUnnamedError(message)) this.#place(message);
    else this.#transport?.onmessage?.(message);
    // The SDK has seen no reply, and would try to resume the stream. It first reads what came before.
    if (stream) setImmediate(() => stream.abort());
  }

  #place(message: JSONRPCMessage): void {
    for (const error of this.#unnamed?.received(message) ?? []) this.#transport?.onmessage?.(error);
  }

  #release(id: unknown): void {
    this.#streams.get(id)?.abort();
    this.#streams.delete(id);
  }

  #oversized(init: RequestInit | undefined, error: NoReply): void {
    const id = requestIdIn(init);
    if (id !== undefined) this.#transport?.onmessage?.(failedReply(id, error));
    else if (this.#sse) this.lost ??= error.message;
  }

  #explain(transport: Transport, error: unknown): unknown {
    if (error instanceof TypeError) return new Dropped("The connection ended before the server replied.");
    if (error instanceof SdkError && error.code === SdkErrorCode.ClientHttpUnexpectedContent) {
      return new NoReply(`${error.message}. Check that the url is the server's MCP endpoint.`);
    }
    if (error instanceof SyntaxError || (error as Error).name === "ZodError") {
      return new NoReply("The server's reply is not JSON-RPC. Check that the url is its MCP endpoint.");
    }
    if (!(error instanceof SdkHttpError)) return error;
    const { status } = error;
    const body = String(error.data.text ?? "");
    // The protocol says 404 for a session that is gone. Servers built from the SDK's examples say 400.
    if (
      transport.sessionId &&
      (status === 404 || (status === 400 && /session|not initialized/i.test(body)))
    ) {
      this.lost ??= "The server had ended the session.";
      return new Unsent(this.lost);
    }
    const detail = status < 400 ? error.message : firstLine(body, 300);
    const text = `The server answered HTTP ${status}${detail ? `: ${detail}` : "."}`;
    const refusal = rpcError(body);
    // After a 5xx or a timeout, the work may have been done behind a proxy that gave up.
    const failure =
      status >= 500 || status === 408
        ? new Dropped(text)
        : refusal
          ? new Rejected(refusal)
          : new Unsent(text);
    return Object.assign(failure, { status });
  }
}

function requestId(message: JSONRPCMessage): RequestId | undefined {
  return "method" in message && "id" in message ? message.id : undefined;
}

function requestIdIn(init: RequestInit | undefined): RequestId | undefined {
  return typeof init?.body === "string" ? requestId(JSON.parse(init.body)) : undefined;
}

function rpcError(body: string) {
  try {
    const { error } = parseExact(body) as { error?: unknown };
    return isObject(error) && typeof error.code === "number" ? error : undefined;
  } catch {
    return undefined;
  }
}
