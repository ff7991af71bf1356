// fetch, with errors that tell a request that never left from one that was lost on the way.
import { messageOf } from "../core/errors.ts";
import { patientFetch } from "../platform/patient-fetch.ts";
import { proxyFetch } from "../platform/proxy.ts";
import { Dropped, Unreachable, Unsent } from "./link.ts";

const NEVER_CONNECTED = /^(ENOTFOUND|ERR_SSL_WRONG_VERSION_NUMBER)$|CERT|^UNABLE_TO_/;
const NOT_UP = /^(ECONNREFUSED|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;

const direct = patientFetch();

/** Errors name only the host, since the rest of an address may hold a key. */
export async function reach(url: string | URL, init?: RequestInit): Promise<Response> {
  const { host, username, password } = new URL(url);
  if (username || password) {
    throw new Unsent(`The address of ${host} holds a user or password. Put them in an Authorization header.`);
  }
  try {
    return await ((await proxyFetch()) ?? direct)(url, init);
  } catch (error) {
    if (init?.signal?.aborted) throw error;
    const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
    const { code, syscall } = cause;
    // fetch refuses some ports, and some requests, before it connects.
    const refused = cause === error || cause.message === "bad port";
    const text = `Could not reach ${host}: ${code ?? messageOf(cause)}.`;
    if (syscall === "connect" || NOT_UP.test(code ?? "")) throw new Unreachable(text);
    if (refused || NEVER_CONNECTED.test(code ?? "")) throw new Unsent(text);
    throw new Dropped(`The connection to ${host} ended before a reply came: ${code ?? messageOf(cause)}.`);
  }
}
