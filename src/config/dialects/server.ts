// Puts one server's entry, as another host spells it, into toolhelm's terms.
import { isObject, type JsonObject } from "../../core/json.ts";
import { didYouMean } from "../../core/text.ts";
import { commandLineIn } from "../code.ts";
import { serverSchema } from "../schema.ts";
import { shapeAt } from "../validate.ts";
import { type Host, objectAt, textOf } from "./hosts.ts";

export interface Context {
  host: Host;
  /** The whole file. */
  root: JsonObject;
  /** The folder that its relative paths start from. */
  home: string;
  warn(message: string): void;
}

const SYNONYMS = new Map([
  ["httpUrl", "url"],
  ["serverUrl", "url"],
  ["disabledTools", "excludeTools"],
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
  const obstacle = obstacleIn(entry, context.root);
  if (obstacle) {
    warn(`It is left out, because ${obstacle}.`);
    return undefined;
  }
  if (enabled === false) server.disabled = true;
  if (tools !== undefined) server.includeTools ??= tools;
  if (server.type === "local") server.type = "stdio";
  if (typeof timeout === "number" && timeout >= 1000)
    server.timeoutSeconds ??= Math.min(timeout / 1000, 2_000_000);
  else if (timeout !== undefined) warn("Its timeout is not used: it is not 1000 or more milliseconds.");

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

function obstacleIn(entry: JsonObject, root: JsonObject): string | undefined {
  if (
    /^(ws|websocket|sdk)$/.test(textOf(entry.type)) ||
    /^(wss?|unix|pipe):/i.test(textOf(entry.url)) ||
    entry.tcp
  ) {
    return "toolhelm reaches servers over stdio, HTTP and SSE only";
  }
  if (entry.headersHelper) return "toolhelm runs no headersHelper. Set headers from a variable instead";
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
  const { enabled, CLIENT_ID, CLIENT_SECRET, redirectUri, ...oauth } = theirs;
  if (enabled === false) return undefined;
  if (CLIENT_ID) oauth.clientId = CLIENT_ID;
  if (CLIENT_SECRET) oauth.clientSecret = CLIENT_SECRET;
  if (typeof oauth.scopes === "string") oauth.scopes = oauth.scopes.split(/\s+/).filter(Boolean);
  const port = Number(URL.parse(textOf(redirectUri))?.port);
  if (port) oauth.callbackPort = port;
  if (redirectUri) warn("Only the port of oauth.redirectUri is used.");
  for (const key of Object.keys(oauth)) {
    if (Object.hasOwn(shapeAt(["mcpServers", "NAME", "oauth"]), key)) continue;
    warn(`${JSON.stringify(`oauth.${key}`)} is not used: toolhelm asks the server how to sign in.`);
    delete oauth[key];
  }
  return Object.keys(oauth).length > 0 ? oauth : undefined;
}

function withCommandLine(server: JsonObject, { home }: Context): JsonObject {
  const asText = (value: unknown) =>
    typeof value === "number" || typeof value === "boolean" ? `${value}` : value;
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
