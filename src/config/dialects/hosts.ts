// Tells which program a config file was written for, and which folder is its project.
import { basename, dirname } from "node:path";
import { isObject, type JsonObject } from "../../core/json.ts";
import { findHome } from "../../platform/paths.ts";

export type Host =
  "toolhelm" | "Claude Desktop" | "Claude Code" | "Cursor" | "VS Code" | "Windsurf" | "Gemini CLI";

export const DEFAULT_CONFIG = "agent.config.json";

/** Where other hosts keep a project's servers. */
export const PROJECT_FILES = [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json"];

/** A value that is wholly a shell-style variable, which only Gemini CLI expands. */
export const BARE_VARIABLE = /^(?:Bearer )?\$([A-Z_][A-Z\d_]*)$/;

const FOLDERS = new Map<string, Host>([
  [".claude", "Claude Code"],
  [".cursor", "Cursor"],
  [".vscode", "VS Code"],
  [".gemini", "Gemini CLI"],
]);
const NAMES = new Map<string, Host>([
  ["claude_desktop_config.json", "Claude Desktop"],
  [".mcp.json", "Claude Code"],
  [".claude.json", "Claude Code"],
  ["mcp.json", "Cursor"],
  ["mcp_config.json", "Windsurf"],
]);

// For a file that was renamed: keys, at the top or in a server, that give its host away.
const MARKS: [Host, RegExp][] = [
  ["toolhelm", /^(system|limits|baseURL|maxTokens|serverTools|prices|builtin|module)$/],
  ["Claude Desktop", /^(globalShortcut|preferences|isUsingBuiltInNodeForMcp)$/],
  ["Claude Code", /^(projects|numStartups|headersHelper|disabledMcpjsonServers)$/],
  ["Gemini CLI", /^(httpUrl|mcp|theme|ui|general|security|selectedAuthType|(allow|exclude)MCPServers)$/],
  ["Windsurf", /^(serverUrl|disabledTools)$/],
];

export function hostOf(file: string, root: JsonObject): Host {
  const name = basename(file);
  if (name === DEFAULT_CONFIG) return "toolhelm";
  if (!root.mcpServers && (isObject(root.servers) || isObject(objectAt(root, "mcp").servers)))
    return "VS Code";
  const inFolder = /^(mcp|settings(\.local)?)\.json$/.test(name) && FOLDERS.get(basename(dirname(file)));
  const named = inFolder || NAMES.get(name);
  if (named) return named;

  const servers = Object.values(objectAt(root, "mcpServers")).filter(isObject);
  const keys = [root, ...servers].flatMap(Object.keys);
  const marked = MARKS.find(([, mark]) => keys.some((key) => mark.test(key)))?.[0];
  if (marked) return marked;
  const values = servers.flatMap((server) =>
    ["env", "headers"].flatMap((key) => Object.values(objectAt(server, key))),
  );
  const bare = values.some((value) => typeof value === "string" && BARE_VARIABLE.test(value));
  if (name === "settings.json" || bare || root.excludeTools || objectAt(root, "tools").exclude)
    return "Gemini CLI";
  const timed = servers.some((server) => typeof server.timeout === "number" && server.timeout >= 1000);
  return timed ? "Claude Code" : "toolhelm";
}

/** The folder that the file's relative paths start from. A file for all projects gets `current`. */
export function projectOf(file: string, host: Host, current: string): string {
  const folder = dirname(file);
  if (host === "toolhelm") return folder;
  if (basename(file) === ".claude.json") return current;
  if (host === "VS Code" && /[/\\]User([/\\]profiles[/\\][^/\\]+)?$/.test(folder)) return current;
  if (!FOLDERS.has(basename(folder))) return folder;
  return dirname(folder) === findHome() ? current : dirname(folder);
}

/** The object under these keys, or an empty one. */
export function objectAt(root: unknown, ...keys: (string | number)[]): JsonObject {
  const value = keys.reduce((outer, key) => (isObject(outer) ? outer[key] : undefined), root);
  return isObject(value) ? value : {};
}

/** The value if it is text, or else empty text. The schema complains of a wrong type later. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}
