// Node's fetch, through the environment's proxy if there is one, and without its 300 s limits on silence.

// The whole of undici takes longer to load, and installs a global dispatcher.
import EnvHttpProxyAgent from "undici/lib/dispatcher/env-http-proxy-agent.js";

let dispatcher: unknown;

/** The caller's signal is the only time limit. */
export const patientFetch: typeof fetch = (url, init) => {
  dispatcher ??= new EnvHttpProxyAgent({
    // A proxy is for the way out, and could not reach this machine's own servers.
    noProxy: process.env.no_proxy ?? process.env.NO_PROXY ?? "localhost,127.0.0.1,[::1]",
    headersTimeout: 0,
    bodyTimeout: 0,
  });
  // undici's own fetch gives another class of Response, whose OAuth errors the MCP client cannot read.
  return fetch(url, { ...init, dispatcher } as RequestInit);
};
