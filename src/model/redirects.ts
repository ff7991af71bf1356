// Follows the redirects that keep a request as it is, without taking its credentials to another origin.

const MOST_HOPS = 5;
const HARMLESS = /^(accept|content-type|user-agent|anthropic-(version|beta))$/i;

export function followingRedirects(send: (url: string, init: RequestInit) => Promise<Response>) {
  return async (first: string | URL | Request, given?: RequestInit): Promise<Response> => {
    let url = String(first);
    let init: RequestInit = { redirect: "manual", ...given };
    for (let hops = 0; ; hops++) {
      const response = await send(url, init);
      const location = [307, 308].includes(response.status) && response.headers.get("location");
      const next = location ? URL.parse(location, url) : null;
      if (!next || hops === MOST_HOPS) return response;
      const { protocol, origin } = new URL(url);
      // A step from https to http would show the prompt to the network.
      if (![protocol, "https:"].includes(next.protocol)) return response;
      await response.arrayBuffer();
      if (next.origin !== origin)
        init = { ...init, headers: [...(init.headers as Headers)].filter(([name]) => HARMLESS.test(name)) };
      url = next.href;
    }
  };
}
