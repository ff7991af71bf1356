// Turns a server's expanded settings into the command line or address that reaches it.
import { statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { messageOf } from "../core/errors.ts";
import { packageFile } from "../platform/paths.ts";
import type { Report } from "./document.ts";
import { readEnvFile } from "./env-file.ts";
import type { ServerSettings } from "./schema.ts";
import type { HttpLaunch, StdioLaunch } from "./types.ts";
import { resolvePath, withHome } from "./variables.ts";

export interface Folders {
  /** The project's folder. */
  dir: string;
  /** Where code and envFiles are found from: the same, unless the caller moved the project. */
  home: string;
}

const SCRIPT = /\.([cm]?[jt]sx?|py|pyz|rb|php|pl|lua|r|sh|bash|ps1|bat|cmd|jar|dll|exe|go|wasm)$/i;

export function stdioLaunch(server: ServerSettings, folders: Folders, report: Report): StdioLaunch {
  const { dir, home } = folders;
  if (server.type && server.type !== "stdio")
    report(["type"], `A server of type ${server.type} needs a url.`);
  if (server.oauth) report(["oauth"], "It applies only to a server with a url.", true);
  if (Object.keys(server.headers).length > 0) {
    report(["headers"], "They apply only to a server with a url. Use env for this one.", true);
  }
  let env = server.env;
  if (server.envFile !== undefined) {
    try {
      env = { ...readEnvFile(resolvePath(home, server.envFile)), ...env };
    } catch (error) {
      report(["envFile"], `Cannot read it: ${messageOf(error)}.`);
    }
  }
  for (const [name, value] of Object.entries(server.env)) {
    if (!/^[^=\0]+$/.test(name)) report(["env", name], "This is not a variable's name.", true);
    if (value.includes("\0")) report(["env", name], "A variable cannot hold a NUL character.");
  }
  const cwd = resolvePath(dir, server.cwd ?? ".");
  const launch = { transport: "stdio", env, cwd, command: process.execPath } as const;
  const args = server.args.map(withHome);
  if (server.builtin)
    return { ...launch, args: [packageFile("dist", `builtin-${server.builtin}.js`), ...args] };
  if (server.module) {
    return {
      ...launch,
      args: [packageFile("dist", "module-host.js"), resolvePath(home, server.module), ...args],
    };
  }
  const codeDir = resolvePath(home, server.cwd ?? ".");
  const { command = "" } = server;
  const besideConfig = (arg: string) => (codeDir !== cwd && scriptAt(codeDir, arg)) || arg;
  return {
    ...launch,
    command: isPath(command) ? resolvePath(codeDir, command) : command,
    args: args.map(besideConfig),
  };
}

/** The files that decide what a server runs. Whoever can write one can run anything. */
export function codeOf(server: ServerSettings, { home }: Folders): string[] {
  const codeDir = resolvePath(home, server.cwd ?? ".");
  const named = [server.module, server.envFile].flatMap((file) => (file ? [resolvePath(home, file)] : []));
  if (!server.command) return named;
  if (isPath(server.command)) named.push(resolvePath(codeDir, server.command));
  return [...named, ...server.args.flatMap((arg) => scriptAt(codeDir, arg.replace(/^--[\w-]+=/, "")) ?? [])];
}

export function isPath(command: string): boolean {
  return isAbsolute(command) || /[/\\]/.test(command);
}

function scriptAt(base: string, arg: string): string | undefined {
  const path = resolvePath(base, arg);
  return SCRIPT.test(arg) && isFile(path) ? path : undefined;
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function httpLaunch(server: ServerSettings, report: Report): HttpLaunch {
  if (server.type === "stdio") report(["type"], "A server of type stdio needs a command, not a url.");
  if (server.sandbox) report(["sandbox"], "Only a server that toolhelm starts can be confined.", true);
  const url = server.url?.trim() ?? "";
  checkUrl(url, (message) => report(["url"], message));
  const headers: Record<string, string> = {};
  const seen = new Set<string>();
  for (const [name, text] of Object.entries(server.headers)) {
    const at = ["headers", name];
    const value = text.trim();
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
      report(at, "A header's name cannot hold spaces or colons.", true);
    if (seen.has(name.toLowerCase())) report(at, "This header is also set in another letter case.", true);
    if (/[^\t\x20-\x7e\xa0-\xff]/.test(value)) {
      report(at, "A header's value cannot hold a line break, a control character or one outside Latin-1.");
    }
    seen.add(name.toLowerCase());
    headers[name] = value;
  }
  return { transport: server.type === "sse" ? "sse" : "http", url, headers };
}

export function checkUrl(url: string, report: (message: string) => void): void {
  if (!/^https?:\/\//i.test(url)) report("It must start with https:// or http://.");
  else if (!URL.canParse(url)) report("This is not a valid URL. Check its host and port.");
}
