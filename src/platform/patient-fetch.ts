// Node's fetch without its 300 s limits on silence, so that the caller's signal is the only time limit.
import type { Dispatcher } from "undici";
// The whole of undici takes longer to load, and installs a global dispatcher.
import Agent from "undici/lib/dispatcher/agent.js";

export function patientFetch(make = (options: object): Dispatcher => new Agent(options)): typeof fetch {
  let dispatcher: unknown;
  return (url, init) => {
    dispatcher ??= make({ headersTimeout: 0, bodyTimeout: 0 });
    // undici's own fetch gives another class of Response, whose OAuth errors the MCP client cannot read.
    return fetch(url, { ...init, dispatcher } as RequestInit);
  };
}
