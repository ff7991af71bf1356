// The cookies of one connection, in memory. Users who share the connection each have their own.
import { randomBytes } from "node:crypto";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { CookieJar } from "tough-cookie";
import { COOKIE_SESSION } from "../../core/server-sessions.ts";
import { reach } from "../reach.ts";

/** Past this, the jar that has gone unused the longest is dropped. */
const MOST_JARS = 10_000;
const MOST_COOKIES_AT_ONCE = 50;

export class Cookies {
  /** Names them, once there are any: they may hold what a call set up, as a session does. */
  session: string | undefined;
  readonly #url: string;
  /** By user. The host's own requests, and those of runs that are no user's, have the jar `undefined`. */
  readonly #jars = new Map<string | undefined, CookieJar>();
  /** What the server set before the first call, which is no user's. */
  #opening: string[] = [];
  #opened = false;

  constructor(url: string) {
    this.#url = url;
  }

  /** The first call is going out. A balancer needs its cookie from everyone in a session, and only there. */
  endOpening(hasSession: boolean): void {
    this.#opened = true;
    if (!hasSession) this.#opening = [];
  }

  clear(): void {
    this.session = undefined;
    this.#jars.clear();
    this.#opening = [];
  }

  fetchAs(user: string | undefined): FetchLike {
    return async (url, init) => {
      // Cookies alone would not tell one port from another.
      if (new URL(url).origin !== new URL(this.#url).origin) return reach(url, init);
      const known = this.#jars.has(user) || this.#opening.length > 0;
      const ours = known && (await this.#jarOf(user)).getCookieStringSync(String(url));
      const headers = new Headers(init?.headers);
      if (ours) headers.set("cookie", [headers.get("cookie") ?? [], ours].flat().join("; "));
      const response = await reach(url, { ...init, headers });
      const set = response.headers.getSetCookie().slice(0, MOST_COOKIES_AT_ONCE);
      if (set.length > 0) {
        put(await this.#jarOf(user), set, String(url));
        this.session ??= COOKIE_SESSION + randomBytes(8).toString("hex");
      }
      if (!this.#opened) this.#opening = [...this.#opening, ...set].slice(-MOST_COOKIES_AT_ONCE);
      return response;
    };
  }

  async #jarOf(user: string | undefined): Promise<CookieJar> {
    // Most servers set none, and the library is large.
    const { CookieJar } = await import("tough-cookie");
    const jar = this.#jars.get(user) ?? put(new CookieJar(), this.#opening, this.#url);
    this.#jars.delete(user);
    if (this.#jars.size >= MOST_JARS) this.#jars.delete(this.#jars.keys().next().value);
    this.#jars.set(user, jar);
    return jar;
  }
}

function put(jar: CookieJar, cookies: string[], url: string): CookieJar {
  for (const cookie of cookies) jar.setCookieSync(cookie, url, { ignoreError: true });
  return jar;
}
