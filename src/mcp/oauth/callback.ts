// Receives the end of a browser login: on a loopback port, or as an address that the user pastes.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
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
  port: number,
  options: LoginOptions,
  work: (browser: Browser) => Promise<T>,
): Promise<T> {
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
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    throw new Error(
      `Cannot listen on port ${port} (${errorCode(error)}). Free it, or change oauth.callbackPort.`,
    );
  });
  const done = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const visit: Browser["visit"] = (url, state) => {
    const answer = new Promise<URLSearchParams>((resolve, reject) => {
      expected = { state, resolve };
      timer = setTimeout(
        () => reject(new Error(`Nobody logged in within ${WAIT_MINUTES} minutes.`)),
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
    return await work({
      redirectUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`,
      visit,
    });
  } finally {
    clearTimeout(timer);
    server.close().closeAllConnections();
  }
}

function queryOf(address: string): URLSearchParams {
  return new URLSearchParams(/\?([^#]*)/.exec(address)?.[1]);
}
