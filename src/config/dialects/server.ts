// Puts one server's entry, as another host spells it, into toolhelm's terms.
import { isObject, type JsonObject } from "../../core/json.ts";
import { didYouMean } from "../../core/text.ts";
import { commandLineIn } from "../code.ts";
import { serverSchema } from "../schema.ts";
import { shapeAt } from "../validate.ts";
import { isServer, objectAt, textOf } from "./hosts.ts";
import type { Context } from "./spellings.ts";
import { timeoutsOf } from "./timeout.ts";

const SYNONYMS = new Map([
  ["httpUrl", "url"],
  ["serverUrl", "url"],
  ["disabledTools", "excludeTools"],
]);
const OAUTH_NAMES = new Map([
  ["CLIENT_ID", "clientId"],
  ["client_id", "clientId"],
  ["CLIENT_SECRET", "clientSecret"],
  ["client_secret", "clientSecret"],
  ["callback_port", "callbackPort"],
  ["scope", "scopes"],
]);
const DECORATION = /^(description|name|title|icon|note|version|gallery|dev|source)$/;

/** Spellings that mean exactly what ours do, and are taken in any file, since people paste them from READMEs. */
export function withSynonyms(entry: JsonObject): { server: JsonObject; spelled: Map<string, string> } {
  const server = { ...entry };
  const spelled = new Map<string, string>();
  for (const [theirs, ours] of SYNONYMS) {
    const [value, had] = [server[theirs], server[ours]];
    if (value === undefined) continue;
    server[ours] = Array.isArray(value) && had !== undefined ? [had, value].flat() : value;
    spelled.set(ours, theirs);
    delete server[theirs];
  }
  if (typeof server.type === "string" && /^streamable[-_]?http$/i.test(server.type)) server.type = "http";
  return { server, spelled };
}

/** Undefined if the server cannot be run as its owner meant. */
export function translateServer(entry: JsonObject, context: Context): JsonObject | undefined {
  const { timeout, enabled, tools, auth, oauth, sandboxEnabled, autoApprove, alwaysAllow, ...server } = entry;
  const { host, warn } = context;
  const obstacle = obstacleIn(entry, context);
  if (obstacle) {
    warn(`It is left out, because ${obstacle}.`);
    return undefined;
  }
  // Anything else, such as "false" in quotes, is for the schema to refuse.
  if ((enabled ?? true) !== true) server.disabled = enabled === false || enabled;
  // Some hosts keep a copy of the server's own list here, which restricts nothing.
  const listed = [tools ?? []].flat();
  if (listed.some(isObject))
    warn('"tools" is not used: it is not a list of names. To offer fewer, set includeTools.');
  else if (tools !== undefined) server.includeTools ??= typeof tools === "string" ? listed : tools;
  if (server.type === "local") server.type = "stdio";
  for (const [key, seconds] of Object.entries(timeoutsOf(entry, host, warn))) server[key] ??= seconds;

  if (
    host === "VS Code" &&
    isObject(server.sandbox) &&
    !(server.sandbox.filesystem || server.sandbox.network)
  ) {
    if (sandboxEnabled) server.sandbox = { read: ["."], ...server.sandbox };
  } else if (sandboxEnabled) {
    const write = objectAt(server, "sandbox", "filesystem").allowWrite ?? [];
    server.sandbox = {
      read: ["."],
      write,
      network: objectAt(server, "sandbox", "network").allowedDomains ?? [],
    };
    warn("In toolhelm's sandbox it may read the project folder. Add any other folder to sandbox.read.");
  } else if (host === "VS Code") {
    delete server.sandbox;
  }

  const login = translateOauth({ ...objectAt(auth), ...objectAt(oauth) }, warn);
  if (login) server.oauth = login;
  if ([autoApprove, alwaysAllow].some((list) => Array.isArray(list) && list.length > 0)) {
    warn("Its approved tools need approval here. List them in permissions.allow.");
  }
  if (host === "Gemini CLI" && server.trust === true) {
    warn("Here trust approves only its read-only tools. List the others in permissions.allow.");
  }
  if (host === "Gemini CLI") {
    for (const key of ["includeTools", "excludeTools"]) {
      const list = server[key];
      if (Array.isArray(list))
        server[key] = list.map((tool) => (typeof tool === "string" ? tool.replace(/\(.*/s, "") : tool));
    }
  }

  for (const key of Object.keys(server)) {
    if (Object.hasOwn(serverSchema.shape, key) && server[key] !== null) continue;
    if (!DECORATION.test(key) && server[key] !== null && key !== "authProviderType") {
      warn(`${JSON.stringify(key)} is not used.${didYouMean(key, Object.keys(serverSchema.shape))}`);
    }
    delete server[key];
  }
  if (server.url === undefined && Object.keys(objectAt(server, "headers")).length === 0)
    delete server.headers;
  return withCommandLine(server, context);
}

function obstacleIn(entry: JsonObject, { host, root }: Context): string | undefined {
  if (host === "Zed" && !isServer(entry)) return "only an extension of Zed can start it";
  if (host === "opencode" && !isServer(entry)) return "its command or url is in another file";
  if ((entry.environment_id ?? entry.experimental_environment ?? "local") !== "local")
    return "it is meant to run on another machine";
  if (
    /^(ws|websocket|sdk)$/.test(textOf(entry.type)) ||
    /^(wss?|unix|pipe):/i.test(textOf(entry.url)) ||
    entry.tcp
  ) {
    return "toolhelm reaches servers over stdio, HTTP and SSE only";
  }
  if (entry.headersHelper || entry.http_headers_helper)
    return "toolhelm runs no headersHelper. Set headers from a variable instead";
  if (entry.authProviderType && entry.authProviderType !== "dynamic_discovery") {
    return "toolhelm has no Google sign-in. Set an Authorization header from a variable instead";
  }
  const denials = [entry, root].flatMap((owner) => {
    const { denyRead, denyWrite } = objectAt(owner, "sandbox", "filesystem");
    return [denyRead, denyWrite, objectAt(owner, "sandbox", "network").deniedDomains].flat().filter(Boolean);
  });
  if (entry.sandboxEnabled && denials.length > 0) {
    return "its sandbox has deny lists, and toolhelm's lists only what is allowed: read, write and network";
  }
  return undefined;
}

function translateOauth(theirs: JsonObject, warn: Context["warn"]): JsonObject | undefined {
  const { enabled, ...given } = theirs;
  if (enabled === false) return undefined;
  const oauth = Object.fromEntries(
    Object.entries(given).map(([key, value]) => [OAUTH_NAMES.get(key) ?? key, value]),
  );
  if (typeof oauth.scopes === "string") oauth.scopes = oauth.scopes.split(/\s+/).filter(Boolean);
  const settings = shapeAt(["mcpServers", "NAME", "oauth"]);
  if (settings.redirectUri?.safeParse(oauth.redirectUri).success === false) {
    warn("oauth.redirectUri is not used: it is not an http:// address on this machine.");
    delete oauth.redirectUri;
  }
  for (const key of Object.keys(oauth)) {
    if (Object.hasOwn(settings, key)) continue;
    warn(`${JSON.stringify(`oauth.${key}`)} is not used: toolhelm asks the server how to sign in.`);
    delete oauth[key];
  }
  return Object.keys(oauth).length > 0 ? oauth : undefined;
}

function withCommandLine(server: JsonObject, { home }: Context): JsonObject {
  // Any other number is from TOML, whose parser has lost its spelling. The schema asks for quotes.
  const asText = (value: unknown) =>
    Number.isSafeInteger(value) || typeof value === "boolean" ? `${value}` : value;
  if (isObject(server.env)) {
    const set = Object.entries(server.env).filter(([, value]) => value !== null);
    server.env = Object.fromEntries(set.map(([name, value]) => [name, asText(value)]));
  }
  // Cursor takes a whole command line in `command`.
  const [command, ...words] = commandLineIn(textOf(server.command), home) ?? [];
  if (command && !/["']/.test(textOf(server.command))) {
    Object.assign(server, { command, args: [words, server.args ?? []].flat() });
  }
  if (!Array.isArray(server.args)) return server;
  // "--header", "Authorization:${AUTH}" with AUTH in the server's own env is for the server to expand.
  const env = objectAt(server, "env");
  const isTheirs = (name: string) =>
    typeof env[name] === "string" && !env[name].includes(`{${name}`) && process.env[name] === undefined;
  server.args = server.args.map((arg) =>
    typeof arg === "string"
      ? arg.replace(/(?<!\$)\$\{(\w+)\}/g, (whole, name: string) => (isTheirs(name) ? `$${whole}` : whole))
      : asText(arg),
  );
  return server;
}
