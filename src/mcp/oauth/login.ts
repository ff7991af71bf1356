// Logging in to a server and out again.
import { assertSecureTokenEndpoint, selectClientAuthMethod } from "@modelcontextprotocol/client";
import type { HttpLaunch, ServerConfig } from "../../config/types.ts";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { abortable } from "../../platform/abort.ts";
import type { Records } from "../../store/records.ts";
import { type LoginOptions, withBrowser } from "./callback.ts";
import { authFetch, type Browser, CANNOT_RENEW, challengeOf, clientOf, newGrant } from "./grant.ts";
import { type Challenge, type Grant, loginKey, readLogin, withLogin, writeLogin } from "./store.ts";

/** For a user whose browser is on another machine. */
export interface RemoteLogin {
  /** A page of your own, to which the server sends the user back. */
  redirectUrl: string;
  /** Takes the user to `url`, and gives the whole address that they came back on. */
  authorize(url: string): Promise<string | URL>;
  signal?: AbortSignal;
}

/** What the user should know about a login that has worked. */
type Warning = string | undefined;

type Visiting = (work: (browser: Browser) => Promise<Grant>) => Promise<Grant>;

/** With a browser that can reach this machine, or an address that the user pastes. */
export function login(config: ServerConfig, records: Records, options: LoginOptions): Promise<Warning> {
  const visiting: Visiting = (work) => withBrowser(config.oauth ?? {}, options, work);
  return store(config, records, visiting, options.signal);
}

export function loginRemotely(config: ServerConfig, records: Records, how: RemoteLogin): Promise<Warning> {
  const { redirectUrl, signal } = how;
  const visit: Browser["visit"] = async (url, state) => {
    const query = new URL(await abortable(how.authorize(url.href), signal), redirectUrl).searchParams;
    if (query.get("state") !== state) throw new Error("That is not the address this login ended on.");
    return query;
  };
  return store(config, records, (work) => work({ redirectUrl, visit }), signal);
}

/** Stores tokens for the server. An earlier login stays as it is unless this one succeeds. */
async function store(
  config: ServerConfig,
  records: Records,
  visiting: Visiting,
  signal?: AbortSignal,
): Promise<Warning> {
  const { oauth, name } = config;
  const stored = await readLogin(config, records);
  try {
    const before = {
      ...stored,
      challenge: await askServer(config.launch as HttpLaunch, stored.challenge, signal),
    };
    const grant =
      oauth?.grant === "client_credentials"
        ? await newGrant(config, before, undefined, signal)
        : await visiting((browser) => newGrant(config, before, browser, signal));
    await withLogin(config, records, () =>
      writeLogin(config, records, { challenge: before.challenge, grant }),
    );
    return oauth?.grant === "client_credentials" || grant.tokens?.refresh_token ? undefined : CANNOT_RENEW;
  } catch (error) {
    signal?.throwIfAborted();
    throw new ToolhelmError("credentials", `Could not log in to ${name}. ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** Forgets the server's tokens and asks their issuer to revoke them. False if there were none. */
export async function logout(config: ServerConfig, records: Records): Promise<boolean> {
  const grant = await withLogin(config, records, async (stored) => {
    await records.delete(loginKey(config));
    return stored.grant;
  });
  // The tokens are gone from the store whether or not the issuer can be reached.
  if (grant) await revoke(config, grant).catch(() => {});
  return grant?.tokens !== undefined;
}

/** A request without a token makes the server name its scopes and where its metadata is. */
async function askServer(
  { url, headers, transport }: HttpLaunch,
  before: Challenge | undefined,
  signal?: AbortSignal,
) {
  const sent = new Headers(headers);
  sent.delete("authorization");
  sent.set("accept", "application/json, text/event-stream");
  sent.set("content-type", "application/json");
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "tools/list" });
  const request = transport === "sse" ? {} : { method: "POST", body };
  const response = await authFetch(signal)(url, { ...request, headers: sent, redirect: "manual" });
  await response.body?.cancel();
  return challengeOf(response, before);
}

async function revoke(config: ServerConfig, grant: Grant): Promise<void> {
  const { metadata, tokens } = grant;
  const endpoint = "revocation_endpoint" in metadata && metadata.revocation_endpoint;
  const client = clientOf(config, grant);
  if (typeof endpoint !== "string" || !tokens || !client) return;
  const body = new URLSearchParams({ token: tokens.refresh_token ?? tokens.access_token });
  const headers = new Headers();
  const method = selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []);
  if (method === "client_secret_basic")
    headers.set("authorization", `Basic ${btoa(`${client.client_id}:${client.client_secret}`)}`);
  else body.set("client_id", client.client_id);
  if (method === "client_secret_post") body.set("client_secret", client.client_secret ?? "");
  const response = await authFetch()(assertSecureTokenEndpoint(endpoint), {
    method: "POST",
    headers,
    body,
    redirect: "manual",
  });
  await response.body?.cancel();
}
