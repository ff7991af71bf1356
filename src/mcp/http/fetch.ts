// The fetch under every HTTP transport: it bounds message sizes and tells unsent requests from lost ones.
import type { HttpLaunch, ServerConfig } from "../../config/types.ts";
import { messageOf } from "../../core/errors.ts";
import { errorCode } from "../../platform/files.ts";
import { Dropped, MAX_MESSAGE_BYTES, NoReply, TOO_LARGE, Unsent } from "../link.ts";
import type { ServerOptions } from "../types.ts";

/** `onOversized` is called just before the body fails for being too large. */
export type Fetcher = (
  url: string | URL,
  init: RequestInit | undefined,
  onOversized: (error: NoReply) => void,
) => Promise<Response>;

/** Failures that come before any byte of the request has left. */
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_SSL_WRONG_VERSION_NUMBER)$|CERT|^UNABLE_TO_/;

export function serverFetch(_config: ServerConfig, _launch: HttpLaunch, _options: ServerOptions): Fetcher {
  return async (url, init, onOversized) => {
    if (typeof init?.body === "string" && Buffer.byteLength(init.body) > MAX_MESSAGE_BYTES) {
      throw new Unsent(`The request ${TOO_LARGE}.`);
    }
    return bounded(await reach(url, init), onOversized);
  };
}

/** Like fetch, with errors that name the cause. They give only the host, since an address may hold a key. */
export async function reach(url: string | URL, init?: RequestInit): Promise<Response> {
  try {
    return await fetch(url, init);
  } catch (error) {
    if (init?.signal?.aborted) throw error;
    const cause = (error as Error).cause ?? error;
    const code = errorCode(cause);
    const { host } = new URL(url);
    const connecting = (cause as NodeJS.ErrnoException).syscall === "connect";
    if (!code || connecting || NEVER_CONNECTED.test(code))
      throw new Unsent(`Could not reach ${host}: ${code ?? messageOf(cause)}.`);
    throw new Dropped(`The connection to ${host} ended before a reply came (${code}).`);
  }
}

function bounded(response: Response, onOversized: (error: NoReply) => void): Response {
  if (!response.body) return response;
  // In an event stream each message is a line. Any other body is one message.
  const events = response.headers.get("content-type")?.includes("text/event-stream");
  let size = 0;
  const limiter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      const newline = events ? chunk.lastIndexOf(10) : -1;
      size = newline < 0 ? size + chunk.length : chunk.length - newline;
      if (size <= MAX_MESSAGE_BYTES) return controller.enqueue(chunk);
      const error = new NoReply(`The reply ${TOO_LARGE}.`);
      onOversized(error);
      controller.error(error);
    },
  });
  return new Response(response.body.pipeThrough(limiter), response);
}
