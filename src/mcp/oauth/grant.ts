// Gets and renews tokens. The SDK speaks OAuth; this decides which client we are and whom we trust.
import { randomUUID } from "node:crypto";
import {
  auth,
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  IssuerMismatchError,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type OAuthTokens,
  refreshAuthorization,
  validateAuthorizationResponseIssuer,
} from "@modelcontextprotocol/client";
import type { ServerConfig } from "../../config/types.ts";
import { reach } from "../reach.ts";
import { type Challenge, type Grant, type Login, serverUrl } from "./store.ts";

const REQUEST_MS = 15_000;
const RENEW_EARLY_SECONDS = 60;

export const CANNOT_RENEW =
  'The issuer gave no refresh token, so the login ends when its token expires. Some give one only for "offline_access" in oauth.scopes, or for oauth.authorizationParams such as { "access_type": "offline", "prompt": "consent" }.';
/** These are the login's own. To replace one would undo a check. */
const OWN_PARAMS = /^(response_type|client_id|redirect_uri|state|scope|resource|code_challenge(_method)?)$/;

export interface Browser {
  redirectUrl: string;
  /** Takes the user to `url`, and returns the query of the redirect that carries `state`. */
  visit(url: URL, state: string): Promise<URLSearchParams>;
}

/** Carries none of the MCP server's headers, which are not meant for its authorization server. */
export function authFetch(signal?: AbortSignal): FetchLike {
  return (url, init) => {
    const timeout = AbortSignal.timeout(REQUEST_MS);
    return reach(url, { ...init, signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
  };
}

/** What `response` asks for, added to what was asked for before. */
export function challengeOf(response: Response, before: Challenge | undefined): Challenge {
  const { scope, resourceMetadataUrl } = extractWWWAuthenticateParams(response);
  return {
    scope: computeScopeUnion(before?.scope, scope),
    resourceMetadataUrl: resourceMetadataUrl?.href ?? before?.resourceMetadataUrl,
  };
}

export function clientOf({ oauth }: ServerConfig, grant?: Grant): OAuthClientInformationMixed | undefined {
  if (!oauth?.clientId) return grant?.client;
  return { client_id: oauth.clientId, ...(oauth.clientSecret && { client_secret: oauth.clientSecret }) };
}

/** With a browser, the authorization code flow. Without, client credentials. */
export async function newGrant(
  config: ServerConfig,
  before: Login,
  browser?: Browser,
  signal?: AbortSignal,
): Promise<Grant> {
  const { oauth = {} } = config;
  const configured = clientOf(config);
  if (!browser && !(oauth.clientId && oauth.clientSecret)) {
    throw new Error("The client_credentials grant needs oauth.clientId and oauth.clientSecret.");
  }
  const params = Object.entries(oauth.authorizationParams ?? {});
  const [taken] = params.find(([name]) => OWN_PARAMS.test(name)) ?? [];
  if (taken) throw new Error(`Take "${taken}" out of oauth.authorizationParams: toolhelm sets it.`);
  const state = randomUUID();
  // Asking only for the scope that was missing would lose the ones already held.
  const scope = computeScopeUnion(
    oauth.scopes?.join(" "),
    before.challenge?.scope && before.grant?.scope,
    before.challenge?.scope,
  );
  const flow: Partial<Grant> & { discovery?: OAuthDiscoveryState; verifier?: string; url?: URL } = {};
  const provider: OAuthClientProvider = {
    sdkLogger: {},
    redirectUrl: browser?.redirectUrl,
    clientMetadataUrl: oauth.clientMetadataUrl,
    clientMetadata: {
      client_name: "toolhelm",
      redirect_uris: browser ? [browser.redirectUrl] : [],
      grant_types: browser ? ["authorization_code", "refresh_token"] : ["client_credentials"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => state,
    discoveryState: () => flow.discovery,
    saveDiscoveryState(discovery) {
      flow.metadata = vetted(config, discovery, before.grant, browser !== undefined);
      flow.discovery = discovery;
    },
    clientInformation: () => configured ?? flow.client,
    saveClientInformation: (client) => void Object.assign(flow, configured ? {} : { client }),
    tokens: () => undefined,
    saveTokens: (tokens) => void Object.assign(flow, timed(tokens)),
    saveResourceUrl: (resource) => void Object.assign(flow, { resource }),
    codeVerifier: () => flow.verifier ?? "",
    saveCodeVerifier: (verifier) => void Object.assign(flow, { verifier }),
    redirectToAuthorization: (url) => void Object.assign(flow, { url }),
    prepareTokenRequest: (asked) =>
      browser
        ? undefined
        : new URLSearchParams({ grant_type: "client_credentials", ...(asked && { scope: asked }) }),
  };
  const metadataUrl = before.challenge?.resourceMetadataUrl;
  const options = {
    serverUrl: serverUrl(config),
    resourceMetadataUrl: metadataUrl ? new URL(metadataUrl) : undefined,
    scope,
    fetchFn: authFetch(signal),
    // `vetted` then holds the metadata to the configured name.
    skipIssuerMetadataValidation: oauth.issuer !== undefined,
  };
  await auth(provider, options).catch((error) => {
    if (!(error instanceof IssuerMismatchError) || error.kind !== "metadata") throw error;
    throw otherIssuer(String(error.expected), String(error.received));
  });
  const { url } = flow;
  const metadata = flow.metadata as Grant["metadata"];
  if (browser && url) {
    for (const [name, value] of params) url.searchParams.set(name, value);
    const query = await browser.visit(url, state);
    const iss = query.get("iss") ?? undefined;
    // First, since even the text of an error is to be believed only from the right issuer.
    validateAuthorizationResponseIssuer({
      iss,
      expectedIssuer: metadata.issuer,
      issParameterSupported: metadata.authorization_response_iss_parameter_supported === true,
    });
    const authorizationCode = query.get("code");
    if (!authorizationCode) {
      throw new Error(
        `It was refused: ${query.get("error_description") ?? query.get("error") ?? "no code came back"}.`,
      );
    }
    await auth(provider, { ...options, authorizationCode, iss });
  }
  const { resource, client, tokens, renewAt } = flow;
  const id = browser && randomUUID();
  return { id, metadata, resource, client, scope: url?.searchParams.get("scope") ?? scope, tokens, renewAt };
}

/** Not tied to any call's signal: a refresh token may be good for one use, so the answer must be heard. */
export async function refreshed(config: ServerConfig, grant: Grant, refreshToken: string): Promise<Grant> {
  const tokens = await refreshAuthorization(grant.metadata.issuer, {
    metadata: grant.metadata,
    clientInformation: clientOf(config, grant) as OAuthClientInformationMixed,
    refreshToken,
    resource: grant.resource,
    fetchFn: authFetch(),
  });
  return { ...grant, ...timed(tokens) };
}

function timed(tokens: OAuthTokens): Pick<Grant, "tokens" | "renewAt"> {
  const life = tokens.expires_in;
  return {
    tokens,
    renewAt: life ? Date.now() + (life - Math.min(RENEW_EARLY_SECONDS, life / 2)) * 1000 : undefined,
  };
}

function isSameOrigin(listed: string, issuer: string): boolean {
  return URL.parse(listed)?.origin === URL.parse(issuer)?.origin;
}

/** Metadata from another origin could name any issuer, and keep its codes. No setting allows that. */
function otherIssuer(listed: string, issuer: string): Error {
  const fix = isSameOrigin(listed, issuer) ? ` If both are one issuer, set oauth.issuer to "${issuer}".` : "";
  return new Error(`The server lists the issuer ${listed}, whose metadata names it ${issuer}.${fix}`);
}

/** The authorization server's metadata, if it is one that we can and should talk to. */
function vetted(
  config: ServerConfig,
  discovery: OAuthDiscoveryState,
  before: Grant | undefined,
  inBrowser: boolean,
) {
  const { name, oauth } = config;
  const metadata = discovery.authorizationServerMetadata;
  if (!metadata)
    throw new Error('The server publishes no OAuth metadata. If it takes a key, put that in "headers".');
  const { issuer } = metadata;
  const listed = discovery.authorizationServerUrl;
  if (oauth?.issuer !== undefined && !isSameOrigin(listed, issuer)) throw otherIssuer(listed, issuer);
  if (oauth?.issuer !== undefined && oauth.issuer !== issuer)
    throw new Error(`oauth.issuer is ${oauth.issuer}, but the metadata names the issuer ${issuer}.`);
  if (oauth?.clientId && before && before.metadata.issuer !== issuer) {
    const moved = `The server now points to ${issuer}, but oauth.clientId was used with ${before.metadata.issuer}.`;
    throw new Error(`${moved} If the move is expected, log out of ${name} first.`);
  }
  if (!inBrowser) return metadata;
  const methods = metadata.code_challenge_methods_supported;
  if (methods ? !methods.includes("S256") : !oauth?.assumePkce) {
    const fix = methods ? "" : " If it takes that without saying so, set oauth.assumePkce to true.";
    throw new Error(`${issuer} does not offer PKCE with S256, which MCP requires.${fix}`);
  }
  // The address goes to the system's opener, which would run other schemes as programs.
  const { protocol, hostname } = new URL(metadata.authorization_endpoint);
  if (
    protocol !== "https:" &&
    !(protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(hostname))
  ) {
    throw new Error(`The login page of ${issuer} is not an https address.`);
  }
  const byDocument = oauth?.clientMetadataUrl && metadata.client_id_metadata_document_supported;
  if (!oauth?.clientId && !byDocument && !metadata.registration_endpoint) {
    throw new Error(
      `${issuer} does not register clients by itself. Register one there and set oauth.clientId.`,
    );
  }
  return metadata;
}
