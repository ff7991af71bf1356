// HTTP_PROXY, HTTPS_PROXY and NO_PROXY, which Node's own fetch heeds only in late versions and on request.

/** A fetch that goes through the environment's proxy. Undefined if there is none. */
export async function proxyFetch(): Promise<typeof fetch | undefined> {
  const { env } = process;
  if (!(env.HTTPS_PROXY || env.https_proxy || env.HTTP_PROXY || env.http_proxy)) return undefined;
  return (await import("./proxy-fetch.ts")).throughProxy;
}
