// Finds the files that decide what a server runs. Whoever can write one of them can run anything.
import { statSync } from "node:fs";
import { basename } from "node:path";
import type { ServerSettings } from "./schema.ts";
import { resolvePath } from "./variables.ts";

const SCRIPT = /\.([cm]?[jt]sx?|py|pyz|rb|php|pl|lua|r|sh|bash|ps1|bat|cmd|jar|dll|exe|go|wasm)$/i;
const INTERPRETER = /^(node|tsx|bun|deno|python[\d.]*|ruby|perl|php|(ba|z|da)?sh)(\.exe)?$/i;

/** Each script among a command's arguments, by its index. It need not exist yet. */
export function scriptsOf({ command = "", args }: ServerSettings, base: string): Map<number, string> {
  const first = INTERPRETER.test(basename(command)) ? args.findIndex((arg) => !arg.startsWith("-")) : -1;
  const scripts = new Map<number, string>();
  for (const [index, arg] of args.entries()) {
    const path = resolvePath(base, withoutFlag(arg));
    const named = SCRIPT.test(arg) && !arg.includes("://");
    if (named || (index === first && isFile(path))) scripts.set(index, path);
  }
  return scripts;
}

export function codeOf(server: ServerSettings, home: string): string[] {
  const named = [server.module, server.envFile].flatMap((file) => (file ? resolvePath(home, file) : []));
  if (!server.command) return named;
  const base = resolvePath(home, server.cwd ?? ".");
  if (isPath(server.command)) named.push(resolvePath(base, server.command));
  return [...named, ...scriptsOf(server, base).values()];
}

/** The words of a `command` that is really a whole command line, such as "npx -y some-server". */
export function commandLineIn(command: string, base: string): string[] | undefined {
  return /^[\w.-]+\s+\S/.test(command) && !isFile(resolvePath(base, command))
    ? command.trim().split(/\s+/)
    : undefined;
}

/** `--root=notes` gives `notes`. */
export function withoutFlag(arg: string): string {
  return arg.replace(/^--?[\w-]+=/, "");
}

/** A command with no slash in it is looked up on PATH instead. */
export function isPath(command: string): boolean {
  return /[/\\]/.test(command);
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
