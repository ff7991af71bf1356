// Reaches a server and finds the protocol era and transport that it speaks.

import { statSync } from "node:fs";
import type { ServerConfig } from "../config/types.ts";
import { messageOf } from "../core/errors.ts";
import { abortable } from "../platform/abort.ts";
import type { Connection, Era } from "./connection.ts";
import { Dropped, type Link, Unreachable, Unsent } from "./link.ts";
import { StdioLink } from "./stdio/link.ts";
import type { ServerOptions } from "./types.ts";

export interface Attempt {
  /** Ends the attempt, with its reason as the error. */
  signal: AbortSignal;
  /** Told of each link as it is made. The caller closes them in the end. */
  onLink(link: Link): void;
  /** In place of the one to try first, as when an earlier connection has shown it. */
  era: Era | undefined;
}

export async function connect(
  config: ServerConfig,
  options: ServerOptions,
  attempt: Attempt,
): Promise<Connection> {
  const { signal } = attempt;
  const open = async (sse: boolean) => {
    const made = await openLink(config, options, sse, signal);
    attempt.onLink(made);
    return made;
  };
  let sse = config.launch.transport === "sse";
  const stdio = config.launch.transport === "stdio";
  // Tools that ask questions as they go can do so only in the older protocol, and some go ahead without the
  // answer. On HTTP it is the other way round: a server with no sessions can ask only in the newer one.
  let era: Era = sse ? "legacy" : (config.protocol ?? attempt.era ?? (stdio ? "legacy" : "auto"));
  // The child starts before the client library is imported, so that both load at once.
  let link = await open(sse);
  const { Connection } = await import("./connection.ts");
  const tried = new Set<Era>();
  let refusal: unknown;
  for (;;) {
    tried.add(era);
    try {
      signal.throwIfAborted();
      const connection = new Connection(config, options, link, era);
      await abortable(connection.open(), signal);
      return connection;
    } catch (error) {
      if (signal.aborted) {
        void link.close();
        throw signal.reason;
      }
      const other = config.protocol || sse ? undefined : otherEra(era, link, error);
      if (other && !tried.has(other)) {
        era = other;
        if (link.lost) {
          await link.close();
          link = await open(sse);
        }
      } else if (!sse && config.protocol !== "modern" && [400, 404, 405].includes(httpStatus(error) ?? 0)) {
        [sse, era, refusal] = [true, "legacy", rootCause(error)];
        await link.close();
        link = await open(sse);
      } else {
        const died = link instanceof StdioLink && link.lost;
        await link.close();
        if (died) throw new Error(link.lost);
        const cause = refusal ?? rootCause(error);
        if (!config.protocol || cause instanceof Unsent || mayPass(cause)) throw cause;
        throw new Error(
          `${messageOf(cause)}\nIt was spoken to only as "protocol": "${config.protocol}" says.`,
        );
      }
    }
  }
}

async function openLink(
  config: ServerConfig,
  options: ServerOptions,
  sse: boolean,
  signal: AbortSignal,
): Promise<Link> {
  const { launch } = config;
  signal.throwIfAborted();
  if (launch.transport !== "stdio") {
    const { HttpLink } = await import("./http/link.ts");
    return new HttpLink(config, launch, options, sse);
  }
  if (!statSync(launch.cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`Its working folder ${launch.cwd} does not exist. Check "cwd".`);
  }
  if (!config.sandbox) return new StdioLink(launch);
  const { startConfined } = await import("./stdio/sandbox.ts");
  return startConfined(launch, config.sandbox);
}

/** What to try after a handshake has failed, if another could fare better. */
function otherEra(era: Era, link: Link, error: unknown): Era | undefined {
  // The protocol's errors for an unsupported version, and for missing headers.
  if ([-32022, -32020].includes((error as { code: number }).code)) return "modern";
  // Some servers quit, fail or fall silent at a first message that they do not know.
  if (link instanceof StdioLink) return link.spawned ? "auto" : undefined;
  const disliked = !(rootCause(error) instanceof Unsent) && /^Version negotiation/.test(messageOf(error));
  return era === "auto" && disliked ? "legacy" : undefined;
}

/** Whether the server, or something in front of it, may only be starting or busy. */
export function mayPass(error: unknown): boolean {
  // An event source gives the status as its error's code.
  const status = httpStatus(error) ?? Number((error as { code?: unknown }).code);
  return (
    error instanceof Unreachable ||
    error instanceof Dropped ||
    status === 429 ||
    (status >= 500 && status < 600)
  );
}

function httpStatus(error: unknown): number | undefined {
  return (rootCause(error) as { status?: number }).status;
}

/** The SDK wraps what a transport throws during the probe. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.name === "SdkError" && error.cause ? error.cause : error;
}
