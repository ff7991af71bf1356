// Receives the end of a browser login: on a loopback port, or as an address that the user pastes.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { ServerConfig } from "../../config/types.ts";
import { abortable } from "../../platform/abort.ts";
import { errorCode } from "../../platform/files.ts";
import type { Browser } from "./grant.ts";

const WAIT_MINUTES = 10;

export interface LoginOptions {
  /** Shows the address to the user, and opens a browser on it if there is one. */
  openUrl(url: string): void | Promise<void>;
  /** Asks for the address that the browser ended on. `signal` aborts when the answer is no longer needed. */
  pasted?: (signal: AbortSignal) => Promise<string>;
  signal?: AbortSignal;
}

/** Listens for as long as `work` runs. */
export async function withBrowser<T>(
  { callbackPort, redirectUri }: NonNullable<ServerConfig["oauth"]>,
  options: LoginOptions,
  work: (browser: Browser) => Promise<T>,
): Promise<T> {
  const address = new URL(redirectUri ?? "http://127.0.0.1/callback");
  const port = Number(address.port) || (callbackPort ?? 0);
  let expected: { state: string; resolve(query: URLSearchParams): void } | undefined;
  const server = createServer((request, response) => {
    const query = queryOf(request.url ?? "");
    // Anything on this machine can reach the port, so a request without our state ends nothing.
    const ours = expected !== undefined && query.get("state") === expected.state;
    response.writeHead(ours ? 200 : 400, {
      "content-type": "text/plain; charset=utf-8",
      connection: "close",
    });
    const words = ours
      ? "You can close this page and go back to toolhelm."
      : "toolhelm is not waiting for this login.";
    response.end(words, () => ours && expected?.resolve(query));
  });
  await once(server.listen(port, address.hostname === "[::1]" ? "::1" : "127.0.0.1"), "listening").catch(
    (error) => {
      throw new Error(
        `Cannot listen on port ${port} (${errorCode(error)}). Free it, or change oauth.${address.port ? "redirectUri" : "callbackPort"}.`,
      );
    },
  );
  const done = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const visit: Browser["visit"] = (url, state) => {
    const answer = new Promise<URLSearchParams>((resolve, reject) => {
      expected = { state, resolve };
      timer = setTimeout(
        () => reject(new Error(`Nobody logged in within ${WAIT_MINUTES} minutes. ${redirectAdvice(url)}`)),
        WAIT_MINUTES * 60_000,
      );
      const prompt = async () => {
        await options.openUrl(url.href);
        const text = done.signal.aborted ? "" : (await options.pasted?.(done.signal))?.trim();
        // An empty line, or no terminal to read from, leaves the browser to finish.
        if (!text) return;
        const query = queryOf(text.replace(/["'>]$/, ""));
        if (query.get("state") === state) return resolve(query);
        throw new Error("That is not the address this login ended on. Log in again and paste all of it.");
      };
      prompt().catch(reject);
    });
    return abortable(answer, options.signal).finally(() => done.abort());
  };
  try {
    // Issuers compare it letter by letter, so it is not rebuilt.
    const redirectUrl = (redirectUri ?? address.href).replace(
      /^(http:\/\/(?:\[::1\]|[^:/]+))(:\d+)?/,
      `$1:${(server.address() as AddressInfo).port}`,
    );
    return await work({ redirectUrl, visit });
  } finally {
    clearTimeout(timer);
    server.close().closeAllConnections();
  }
}

/** An issuer that does not know the redirect address shows an error of its own, and never sends the user back. */
export function redirectAdvice(page: URL | string): string {
  const address = new URL(page).searchParams.get("redirect_uri");
  return `If the page refuses the redirect address ${address}, set oauth.redirectUri to the one that the client was registered with.`;
}

function queryOf(address: string): URLSearchParams {
  return new URLSearchParams(/\?([^#]*)/.exec(address)?.[1]);
}
