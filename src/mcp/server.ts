// An MCP server as the rest of the host sees it, and the rule for when a call may be sent again.

import type { ServerConfig } from "../config/types.ts";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { NO_SESSION } from "../core/server-sessions.ts";
import { abortable } from "../platform/abort.ts";
import { Exchange } from "./exchange.ts";
import { Dropped, Rejected, Unsent } from "./link.ts";
import type { Offer } from "./listing.ts";
import { type Session, Supervisor } from "./supervisor.ts";
import { callTool } from "./tasks.ts";
import type { CallOptions, CallOutcome, Server, ServerOptions } from "./types.ts";

const HEADER_MISMATCH = -32020;
/** A newer server cannot send these, and says which one a tool wanted to. */
const OLDER_REQUEST = /elicitation\/create|roots\/list/;
const NEEDS_OLDER =
  'The tool asks its questions in a way that needs the protocol before 2026-07-28. "protocol": "legacy" in the server\'s settings speaks that from the start.';

interface Request {
  send(exchange: Exchange, offer: Offer): Promise<JsonObject>;
  /** Whether running it twice does no harm. */
  repeatable(offer: Offer): boolean;
}

/** Nothing is started until the server is first used. */
export function openServer(config: ServerConfig, options: ServerOptions): Server {
  const supervisor = new Supervisor(config, options);
  const isMarked = ({ tools }: Offer, name: string, hint: string) => {
    const hints = tools.get(name)?.annotations;
    return config.trust && isObject(hints) && hints[hint] === true;
  };
  return {
    config,
    get session() {
      return supervisor.connection?.session;
    },
    list: (fresh) => supervisor.list(fresh),
    revive: () => supervisor.revive(),
    output: () => supervisor.output(),
    close: () => supervisor.close(),

    call: (name, args, callOptions = {}) =>
      perform(supervisor, callOptions, {
        send(exchange, offer) {
          const ours = offer.resourceTools.find(({ definition }) => definition.name === name);
          if (!ours && !isMarked(offer, name, "readOnlyHint")) supervisor.noteWrite();
          return ours ? ours.run(exchange, args) : callTool(exchange, name, args, offer.tools.get(name));
        },
        repeatable: (offer) =>
          isMarked(offer, name, "readOnlyHint") || isMarked(offer, name, "idempotentHint"),
      }),

    async getPrompt(name, args, callOptions = {}) {
      const outcome = await perform(supervisor, callOptions, {
        send: (exchange) => exchange.complete("prompts/get", { name, arguments: args }),
        repeatable: () => false,
      });
      if (outcome.kind !== "result") {
        const code = outcome.kind === "rejected" ? "usage" : "servers";
        throw new ToolhelmError(code, `The prompt ${config.name}.${name} failed: ${outcome.message}`);
      }
      const { messages } = outcome.result as JsonObject;
      return (Array.isArray(messages) ? messages : [])
        .filter(isObject)
        .flatMap(({ role, content }) =>
          [content].flat().map((block) => ({ role: role === "assistant" ? role : "user", content: block })),
        );
    },
  };
}

/** Sends the request, and once more if the first try provably did nothing or is safe to repeat. */
async function perform(supervisor: Supervisor, options: CallOptions, request: Request): Promise<CallOutcome> {
  const about: Pick<CallOutcome, "notes" | "session"> = { notes: [] };
  const { notes } = about;
  // Once a try may have run, no later failure can make the call count as unsent.
  let mayHaveRun = false;
  const failed = (message: string, kind: "unsent" | "held" = "unsent"): CallOutcome => ({
    kind: mayHaveRun ? "unknown" : kind,
    message,
    ...about,
  });

  for (let last = false; ; last = true) {
    let session: Session;
    try {
      options.signal?.throwIfAborted();
      session = await abortable(ready(supervisor), options.signal);
      if ((await abortable(options.stillApproved?.(), options.signal)) === false) {
        return failed("The server has changed or removed this tool since the call was approved.");
      }
      options.signal?.throwIfAborted();
    } catch (error) {
      return failed(options.signal?.aborted ? "The call was cancelled." : messageOf(error));
    }
    const { connection, offer, restarted } = session;
    if (restarted) {
      const what =
        connection.config.launch.transport === "stdio"
          ? "The server was restarted"
          : "A new session was opened";
      notes.push(`${what}, so anything that the server held in memory may be gone. ${restarted}`);
      session.restarted = undefined;
    }
    if (options.accepts?.(connection.session) === false)
      return failed("The server restarted, so the call was not sent again.", "held");
    if (mayHaveRun)
      notes.unshift("The first reply was lost. The tool is marked safe to repeat, so it was called again.");
    about.session = connection.session;
    const exchange = new Exchange(connection, options, notes);
    try {
      const { resultType, ...result } = await request.send(exchange, offer).finally(() => {
        // The reply may have brought the first cookie.
        if (about.session === NO_SESSION) about.session = connection.session;
      });
      if (connection.modern && resultType !== undefined && resultType !== "complete") {
        throw new Error(`The server answered with an unknown kind of result, ${JSON.stringify(resultType)}.`);
      }
      supervisor.noteHealthy();
      return { kind: "result", result, ...about };
    } catch (error) {
      if (error instanceof Rejected) {
        supervisor.noteHealthy();
        const outdated = error.code === HEADER_MISMATCH && connection.modern && !exchange.begun;
        const older = connection.modern && OLDER_REQUEST.test(error.message);
        const switched = older && supervisor.useOlderProtocol(connection, "It speaks the older protocol.");
        if (older) notes.push(NEEDS_OLDER);
        if (outdated) connection.stale = true;
        if (!last && (outdated || (switched && request.repeatable(offer)))) continue;
        // It has run as far as its question, so only the caller can decide to repeat it.
        if (switched)
          notes.push("toolhelm has now switched to it, so the same call can ask if it is made again.");
        return { kind: "rejected", message: error.message, ...about };
      }
      const unsent = error instanceof Unsent && !exchange.begun;
      mayHaveRun ||= !unsent;
      const again = unsent ? connection.lost : error instanceof Dropped && request.repeatable(offer);
      if (last || !again) return failed(messageOf(error));
    } finally {
      exchange.end();
    }
  }
}

/** A call needs the tool's current definition, for its headers and to know whether it is a task. */
async function ready(supervisor: Supervisor): Promise<Session> {
  const session = await supervisor.session();
  if (session.connection.stale) await supervisor.refresh();
  return session;
}
