// A server's login, as a record in the store.
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import type { ServerConfig } from "../../config/types.ts";
import { ToolhelmError } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { digest } from "../../platform/paths.ts";
import type { Records } from "../../store/records.ts";

const VERSION = 1;

/** What the server has asked for when refusing a request. */
export interface Challenge {
  scope?: string | undefined;
  resourceMetadataUrl?: string | undefined;
}

/** Tokens, and all that is needed to renew them with the issuer that gave them and no other. */
export interface Grant {
  /** Tells one browser login from the next, and stays through its renewals. */
  id?: string | undefined;
  metadata: AuthorizationServerMetadata;
  resource?: string | undefined;
  /** Left out for a client named in the config, whose secret is never written. */
  client?: OAuthClientInformationMixed | undefined;
  /** The scopes that were asked for. */
  scope?: string | undefined;
  tokens?: OAuthTokens | undefined;
  /** When to renew the access token, in milliseconds since 1970. */
  renewAt?: number | undefined;
}

export interface Login {
  challenge?: Challenge | undefined;
  grant?: Grant | undefined;
}

export function serverUrl({ name, launch }: ServerConfig): string {
  if (launch.transport !== "stdio") return launch.url;
  throw new ToolhelmError("usage", `${name} has no url, so it has no login. Give it credentials in its env.`);
}

/** Whether a person's login may be what it wants. A server that has a key or a client of its own needs none. */
export function mayLogIn({ launch, oauth }: ServerConfig): boolean {
  if (launch.transport === "stdio" || oauth?.grant === "client_credentials") return false;
  return (
    oauth !== undefined || !Object.keys(launch.headers).some((name) => name.toLowerCase() === "authorization")
  );
}

/** The address is part of the name, so a token never follows a server's name to another address. */
export function loginKey(config: ServerConfig): string {
  const { name, oauth } = config;
  const identity = [name, serverUrl(config), oauth?.clientId, oauth?.grant === "client_credentials"];
  return `logins/${digest(JSON.stringify(identity))}.json`;
}

export async function hasLogin(config: ServerConfig, records: Records): Promise<boolean> {
  return (await records.get(loginKey(config))) !== undefined;
}

/** A damaged record counts as no login, which logging in repairs. */
export async function readLogin(config: ServerConfig, records: Records): Promise<Login> {
  const text = await records.get(loginKey(config));
  let stored: unknown;
  try {
    stored = JSON.parse(text ?? "null");
  } catch {
    return {};
  }
  if (!isObject(stored)) return {};
  if (typeof stored.version === "number" && stored.version > VERSION) {
    const fix = `Upgrade toolhelm, or delete ${loginKey(config)} from the store.`;
    throw new ToolhelmError("storage", `The login for ${config.name} was saved by a newer toolhelm. ${fix}`);
  }
  const { challenge, grant } = stored as Login;
  return { challenge, grant: isObject(grant?.metadata) ? grant : undefined };
}

export function writeLogin(
  config: ServerConfig,
  records: Records,
  { challenge, grant }: Login,
): Promise<void> {
  const stored = { version: VERSION, server: config.name, challenge, grant };
  return records.set(loginKey(config), `${JSON.stringify(stored, null, 2)}\n`);
}

/** Runs `work` on the login as it is now, while no other call or process can change it. */
export function withLogin<T>(
  config: ServerConfig,
  records: Records,
  work: (login: Login) => Promise<T>,
): Promise<T> {
  return records.withLock(loginKey(config), async () => work(await readLogin(config, records)));
}
