// Loaded only where the environment names a proxy.
import { EnvHttpProxyAgent, fetch } from "undici";

// A proxy is for the way out, and could not reach this machine's own servers.
const noProxy = process.env.no_proxy ?? process.env.NO_PROXY ?? "localhost,127.0.0.1,[::1]";
const dispatcher = new EnvHttpProxyAgent({ noProxy });

export function throughProxy(url: string | URL, init?: object) {
  return fetch(url, { ...init, dispatcher });
}
