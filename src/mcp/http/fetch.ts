// The fetch under every HTTP transport: it bounds message sizes, keeps cookies, and brings in OAuth when a server wants it.
import type { FetchLike, JSONRPCMessage } from "@modelcontextprotocol/client";
import type { HttpLaunch, ServerConfig } from "../../config/types.ts";
import { MAX_MESSAGE_BYTES, NoReply, TOO_LARGE, Unsent } from "../link.ts";
import type { Bearer } from "../oauth/bearer.ts";
import { hasLogin } from "../oauth/store.ts";
import type { ServerOptions } from "../types.ts";
import type { Cookies } from "./cookies.ts";
import { salvager } from "./salvage.ts";

interface BodyListener {
  /** Called just before the body fails for being too large. */
  oversized(error: NoReply): void;
  /** Given each message that the SDK will drop as malformed, put right. */
  salvaged(message: JSONRPCMessage): void;
}

export type Fetcher = (
  url: string | URL,
  init: RequestInit | undefined,
  user: string | undefined,
  listener: BodyListener,
) => Promise<Response>;

export function serverFetch(
  config: ServerConfig,
  launch: HttpLaunch,
  options: ServerOptions,
  cookies: Cookies,
): Fetcher {
  // A server that is given a key of its own has no use for OAuth.
  const keyed = !config.oauth && new Headers(launch.headers).has("authorization");
  let bearer: Promise<Bearer> | undefined;
  const signed = () => {
    // A cookie could keep the server's own login alive after ours has ended.
    bearer ??= import("../oauth/bearer.ts").then(
      ({ Bearer }) => new Bearer(config, options, () => cookies.clear()),
    );
    return bearer;
  };
  let known: Promise<boolean> | undefined;

  const send = async (url: string | URL, init: RequestInit | undefined, reach: FetchLike) => {
    known ??= keyed ? Promise.resolve(false) : hasLogin(config, options.logins);
    if (bearer || (await known)) return (await signed()).fetch(reach, url, init);
    const response = await reach(url, init);
    const challenged =
      response.status === 401 || (response.status === 403 && response.headers.has("www-authenticate"));
    if (!challenged) return response;
    if (!keyed) return (await signed()).fetch(reach, url, init, response);
    await response.body?.cancel();
    throw new Unsent(`The server refused the Authorization header (HTTP ${response.status}). Check its key.`);
  };

  return async (url, init, user, listener) => {
    if (typeof init?.body === "string" && Buffer.byteLength(init.body) > MAX_MESSAGE_BYTES) {
      throw new Unsent(`The request ${TOO_LARGE}.`);
    }
    return watched(await send(url, init, cookies.fetchAs(user)), listener);
  };
}

function watched(response: Response, listener: BodyListener): Response {
  if (!response.body) return response;
  // In an event stream each message is a line. Any other body is one message.
  const events = response.headers.get("content-type")?.includes("text/event-stream") ?? false;
  const salvage = response.ok ? salvager(events, listener.salvaged) : undefined;
  let size = 0;
  const limiter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      const newline = events ? chunk.lastIndexOf(10) : -1;
      size = newline < 0 ? size + chunk.length : chunk.length - newline;
      if (size <= MAX_MESSAGE_BYTES) {
        controller.enqueue(chunk);
        return salvage?.write(chunk);
      }
      const error = new NoReply(`The reply ${TOO_LARGE}.`);
      listener.oversized(error);
      controller.error(error);
    },
    flush: salvage?.end,
  });
  // The status text is left out, since Response refuses one that is not in Latin-1.
  const { status, headers } = response;
  return new Response(response.body.pipeThrough(limiter), { status, headers });
}
