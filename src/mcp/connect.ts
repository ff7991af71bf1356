// Reaches a server and finds the protocol era and transport that it speaks.

import { statSync } from "node:fs";
import type { ServerConfig } from "../config/types.ts";
import { messageOf } from "../core/errors.ts";
import { abortable } from "../platform/abort.ts";
import type { Connection, Era } from "./connection.ts";
import { type Link, Unsent } from "./link.ts";
import { StdioLink } from "./stdio/link.ts";
import type { ServerOptions } from "./types.ts";

export interface Attempt {
  /** Ends the attempt, with its reason as the error. */
  signal: AbortSignal;
  /** Told of each link as it is made. The caller closes them in the end. */
  onLink(link: Link): void;
  era: Era;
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
  let era = sse ? "legacy" : attempt.era;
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
      if (wantsModern(error) && !tried.has("modern")) era = "modern";
      else if (era === "auto" && dislikedProbe(link, error)) {
        era = "legacy";
        if (link.lost) {
          await link.close();
          link = await open(sse);
        }
      } else if (!sse && [400, 404, 405].includes(httpStatus(error) ?? 0)) {
        [sse, era, refusal] = [true, "legacy", rootCause(error)];
        await link.close();
        link = await open(sse);
      } else {
        const died = link instanceof StdioLink && link.lost;
        await link.close();
        throw died ? new Error(link.lost) : (refusal ?? rootCause(error));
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

/** The server refused the older handshake with the protocol's error for an unsupported version or missing headers. */
function wantsModern(error: unknown): boolean {
  return [-32022, -32020].includes((error as { code: number }).code);
}

/** Some older servers quit, fail or fall silent when the first message is not `initialize`. */
function dislikedProbe(link: Link, error: unknown): boolean {
  if (link instanceof StdioLink) return link.spawned && link.lost !== undefined;
  return !(rootCause(error) instanceof Unsent) && /^Version negotiation/.test(messageOf(error));
}

function httpStatus(error: unknown): number | undefined {
  return (rootCause(error) as { status?: number }).status;
}

/** The SDK wraps what a transport throws during the probe. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.name === "SdkError" && error.cause ? error.cause : error;
}
