// HTTP_PROXY, HTTPS_PROXY and NO_PROXY, which Node's own fetch heeds only in late versions and on request.

let proxied: Promise<typeof fetch> | undefined;

/** A fetch that goes through the environment's proxy. Undefined if there is none. */
export function proxyFetch(): Promise<typeof fetch> | undefined {
  const { env } = process;
  if (!(env.HTTPS_PROXY || env.https_proxy || env.HTTP_PROXY || env.http_proxy)) return undefined;
  proxied ??= import("undici").then(({ default: undici }) => {
    // A proxy is for the way out, and could not reach this machine's own servers.
    const noProxy = env.no_proxy ?? env.NO_PROXY ?? "localhost,127.0.0.1,[::1]";
    const dispatcher = new undici.EnvHttpProxyAgent({ noProxy });
    const through = (url: string | URL, init?: object) => undici.fetch(url, { ...init, dispatcher });
    return through as unknown as typeof fetch;
  });
  return proxied;
}
