// Turns a server's expanded settings into the command line or address that reaches it.
import { unescape as unescapeUrl } from "node:querystring";
import { packageFile } from "../platform/paths.ts";
import { commandLineIn, isFile, isPath, scriptsOf, withoutFlag } from "./code.ts";
import type { Report } from "./document.ts";
import type { ServerSettings } from "./schema.ts";
import type { HttpLaunch, StdioLaunch } from "./types.ts";
import { resolvePath } from "./variables.ts";

/** `dir` is the project's folder, and `home` where its code is: the same, unless the caller moved the project. */
export function stdioLaunch(server: ServerSettings, dir: string, home: string, report: Report): StdioLaunch {
  if (server.type && server.type !== "stdio")
    report(["type"], `A server of type ${server.type} needs a url.`);
  if (server.oauth) report(["oauth"], "It applies only to a server with a url.", true);
  if (Object.keys(server.headers).length > 0) {
    report(["headers"], "They apply only to a server with a url. Use env for this one.", true);
  }
  for (const name of Object.keys(server.env)) {
    if (!/^[^=\0]+$/.test(name)) report(["env", name], 'Write each variable as "NAME": "value".', true);
  }
  const cwd = resolvePath(dir, server.cwd ?? ".");
  const launch = { transport: "stdio", command: process.execPath, env: server.env, cwd } as const;
  const args = [...server.args];
  if (server.builtin)
    return { ...launch, args: [packageFile("dist", `builtin-${server.builtin}.js`), ...args] };
  if (server.module) {
    return {
      ...launch,
      args: [packageFile("dist", "module-host.js"), resolvePath(home, server.module), ...args],
    };
  }

  const base = resolvePath(home, server.cwd ?? ".");
  const command = server.command?.trim() ?? "";
  if (server.module === "") report(["module"], "It is empty once its variables are filled in.");
  else if (server.command !== undefined && !command)
    report(["command"], "It is empty once its variables are filled in.");
  if (commandLineIn(command, base)) {
    report(
      ["command"],
      'Give only the program here, and the rest in args: "command": "npx", "args": ["-y", "name"].',
    );
  }
  for (const [index, script] of base === cwd ? [] : scriptsOf(server, base)) {
    const arg = args[index] ?? "";
    if (isFile(script)) args[index] = arg.slice(0, arg.length - withoutFlag(arg).length) + script;
  }
  return { ...launch, command: isPath(command) ? resolvePath(base, command) : command, args };
}

export function httpLaunch(server: ServerSettings, report: Report): HttpLaunch {
  if (server.type === "stdio") report(["type"], "A server of type stdio needs a command, not a url.");
  if (server.sandbox) report(["sandbox"], "Only a server that toolhelm starts can be confined.", true);
  const { grant, clientId, clientSecret, clientMetadataUrl } = server.oauth ?? {};
  if (grant === "client_credentials" && !(clientId && clientSecret)) {
    report(["oauth", "grant"], "client_credentials needs clientId and clientSecret.");
  }
  if (clientMetadataUrl !== undefined && URL.parse(clientMetadataUrl)?.protocol !== "https:") {
    report(["oauth", "clientMetadataUrl"], "It must be an https:// address.");
  }

  const headers = checkHeaders(server.headers, report);
  let url = server.url?.trim() ?? "";
  const parsed = parseUrl(url, (message) => report(["url"], message));
  // fetch refuses an address that holds a password.
  if (parsed && (parsed.username || parsed.password)) {
    if (Object.keys(headers).some((name) => name.toLowerCase() === "authorization"))
      report(["url"], "It has a user name, and so does the Authorization header. Keep one.");
    const login = `${unescapeUrl(parsed.username)}:${unescapeUrl(parsed.password)}`;
    headers.Authorization = `Basic ${Buffer.from(login).toString("base64")}`;
    url = Object.assign(parsed, { username: "", password: "" }).href;
  }
  return { transport: server.type === "sse" ? "sse" : "http", url, headers };
}

/** Gives them trimmed. */
export function checkHeaders(given: Record<string, string>, report: Report): Record<string, string> {
  const headers: Record<string, string> = {};
  const seen = new Set<string>();
  for (const [name, text] of Object.entries(given)) {
    const at = ["headers", name];
    const value = text.trim();
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
      report(at, "A header's name cannot hold spaces or colons.", true);
    if (seen.has(name.toLowerCase())) report(at, "This header is also set in another letter case.", true);
    if (/[^\t\x20-\x7e\xa1-\xff]/.test(value)) {
      report(
        at,
        "A header's value cannot hold a line break, a no-break space or a character outside printable Latin-1.",
      );
    }
    seen.add(name.toLowerCase());
    headers[name] = value;
  }
  return headers;
}

export function parseUrl(text: string, report: (message: string) => void): URL | undefined {
  const url = /^https?:\/\/[^\p{Cc}]*$/iu.test(text) ? URL.parse(text) : null;
  if (!/^https?:\/\//i.test(text)) report("It must start with https:// or http://.");
  else if (!url) report("This is not a valid URL. Check its host and port.");
  return url ?? undefined;
}
