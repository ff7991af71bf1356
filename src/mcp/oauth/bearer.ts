// Signs a run's requests with the stored token, and renews it. It never opens a browser.
import { extractWWWAuthenticateParams, type FetchLike, OAuthError } from "@modelcontextprotocol/client";
import type { ServerConfig } from "../../config/types.ts";
import { messageOf } from "../../core/errors.ts";
import { Unsent } from "../link.ts";
import type { ServerOptions } from "../types.ts";
import { CANNOT_RENEW, challengeOf, newGrant, refreshed } from "./grant.ts";
import { type Grant, type Login, readLogin, withLogin, writeLogin } from "./store.ts";

/** The issuer's ways to say that a login is over for good. After any other failure it is kept. */
const REVOKED = ["invalid_grant", "invalid_client", "unauthorized_client", "invalid_token"];

export class Bearer {
  readonly #config: ServerConfig;
  readonly #onSecret: ServerOptions["onSecret"];
  readonly #logins: ServerOptions["logins"];
  readonly #advice: string;
  readonly #onLoginEnded: () => void;
  #grant: Grant | undefined;

  constructor(
    config: ServerConfig,
    { onSecret, logins, loginAdvice }: ServerOptions,
    onLoginEnded: () => void,
  ) {
    this.#onLoginEnded = onLoginEnded;
    this.#config = config;
    this.#onSecret = onSecret;
    this.#logins = logins;
    this.#advice = loginAdvice ?? `run \`toolhelm login ${config.name}\``;
  }

  /** `refused` is the answer that the request has already had without a token. */
  async fetch(
    reach: FetchLike,
    url: string | URL,
    init: RequestInit | undefined,
    refused?: Response,
  ): Promise<Response> {
    // A logout, or a login as someone else, holds at once in every session and process.
    this.#hold((await readLogin(this.#config, this.#logins)).grant);
    if (refused) await this.#renew(undefined, refused, false);
    else if (this.#grant?.tokens && isDue(this.#grant)) {
      // The old token may have a little time left, and if not, the server will say so.
      await this.#renew(this.#token(), undefined, false).catch(() => {});
    }
    for (let last = refused !== undefined; ; last = true) {
      const token = this.#token();
      const headers = new Headers(init?.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      const response = await reach(url, { ...init, headers });
      if (response.status !== 401 && !lacksScope(response)) return response;
      await this.#renew(token, response, last);
    }
  }

  #token(): string | undefined {
    return this.#grant?.tokens?.access_token;
  }

  #hold(grant: Grant | undefined): void {
    if (this.#token() && (!grant?.tokens || grant.id !== this.#grant?.id)) this.#onLoginEnded();
    this.#grant = grant;
    const { access_token, refresh_token, id_token } = grant?.tokens ?? {};
    const { client_secret } = grant?.client ?? {};
    for (const [kind, value] of Object.entries({ access_token, refresh_token, id_token, client_secret })) {
      if (value) this.#onSecret?.(value, `${this.#config.name}.${kind}`);
    }
  }

  /** Replaces the token `failed`, or throws Unsent. If `last`, only notes what the next login must ask for. */
  async #renew(failed: string | undefined, response: Response | undefined, last: boolean): Promise<void> {
    const config = this.#config;
    await response?.body?.cancel().catch(() => {});
    const narrow = response !== undefined && lacksScope(response);
    let renewed: Grant | undefined;
    try {
      renewed = await withLogin(config, this.#logins, async (stored) => {
        // Another call or process may have renewed it while this one waited for the lock.
        const token = stored.grant?.tokens?.access_token;
        if (!last && token && token !== failed) return stored.grant;
        const login = {
          ...stored,
          challenge: response ? challengeOf(response, stored.challenge) : stored.challenge,
        };
        const grant = last ? undefined : await this.#obtain(login, narrow);
        await writeLogin(config, this.#logins, { ...login, grant: grant ?? login.grant });
        return grant?.tokens && grant;
      });
    } catch (error) {
      throw new Unsent(`Could not get a token for ${config.name}: ${messageOf(error)}`);
    }
    if (renewed) return this.#hold(renewed);
    const scope = narrow && (extractWWWAuthenticateParams(response).scope ?? "more access");
    const why = scope
      ? `The server asks for a scope that this login lacks (${scope})`
      : "The server needs a login";
    const { tokens } = this.#grant ?? {};
    const lapsed = !scope && tokens && !tokens.refresh_token ? ` ${CANNOT_RENEW}` : "";
    if (config.oauth?.grant !== "client_credentials") throw new Unsent(`${why}: ${this.#advice}.${lapsed}`);
    throw new Unsent(
      `The server refused a new token. Check the client's rights${scope ? ` to ${scope}` : ""} and oauth.scopes.`,
    );
  }

  async #obtain(login: Login, narrow: boolean): Promise<Grant | undefined> {
    if (this.#config.oauth?.grant === "client_credentials") return newGrant(this.#config, login);
    const { grant } = login;
    // A refresh cannot widen the scope.
    if (narrow || !grant?.tokens?.refresh_token) return undefined;
    try {
      return await refreshed(this.#config, grant, grant.tokens.refresh_token);
    } catch (error) {
      if (error instanceof OAuthError && REVOKED.includes(error.code)) return { ...grant, tokens: undefined };
      throw error;
    }
  }
}

function isDue({ renewAt }: Grant): boolean {
  return renewAt !== undefined && Date.now() >= renewAt;
}

function lacksScope(response: Response): boolean {
  return response.status === 403 && extractWWWAuthenticateParams(response).error === "insufficient_scope";
}
