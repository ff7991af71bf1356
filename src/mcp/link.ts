// The way to one running server, whatever the transport, and the ways a message can fail on it.

import type { JSONRPCMessage, RequestId, Transport } from "@modelcontextprotocol/client";
import { isTooDeep } from "../bridge/foreign-json.ts";
import { stringifyExact } from "../core/json.ts";
import { clip } from "../core/text.ts";
import type { UnnamedErrors } from "./unnamed-errors.ts";

export const MAX_MESSAGE_BYTES = 100 * 2 ** 20;
export const TOO_LARGE = `is over the limit of ${MAX_MESSAGE_BYTES / 2 ** 20} MiB for one message`;

export const METHOD_NOT_FOUND = -32601;

export interface Link {
  /** A transport for one try at the handshake. Closing it leaves the link open for the next try. */
  transport(): Transport;
  /** Why the link can carry no more requests, once that is so. */
  readonly lost: string | undefined;
  /** Whether the server could hold state for this link. */
  readonly hasSession: boolean;
  /** Names the cookies that the server has set, if it has. */
  readonly cookieSession?: string | undefined;
  /** The latest error that named no request. */
  readonly unnamedError: UnnamedErrors["last"];
  /** Told of each call's request just before it is sent. */
  claim?(id: number, user: string | undefined): void;
  /** Whether closing is complete. */
  readonly finished: boolean;
  close(): Promise<void>;
}

/** The server did not act on the request, so sending it again repeats nothing. */
export class Unsent extends Error {}

/** Nothing answers at the server's address, which may soon change. */
export class Unreachable extends Unsent {}

/** The server answered with a JSON-RPC error. */
export class Rejected extends Error {
  readonly code: unknown;
  readonly data: unknown;

  constructor({ code, message, data }: { code?: unknown; message?: unknown; data?: unknown }) {
    const detail =
      data === undefined || data === null || isTooDeep(data) ? "" : `: ${clip(stringifyExact(data), 1000)}`;
    super(`${message} (error ${code}${detail})`);
    this.code = code;
    this.data = data;
  }
}

/** The request may have run, but its reply will never be read. */
export class NoReply extends Error {}

/** The reply was lost with its stream or its server, so a second try could fare better. */
export class Dropped extends NoReply {}

export class TimedOut extends NoReply {}

/** Ends a waiting request. No server can forge this, since JSON cannot hold an Error. */
export function failedReply(id: RequestId, cause: Error): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code: -32603, message: cause.message, data: cause } };
}
