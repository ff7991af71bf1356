// Tells which program a config file was written for, where it lists its servers, and which folder is its project.
import { basename, dirname } from "node:path";
import { isObject, type JsonObject } from "../../core/json.ts";
import { findHome } from "../../platform/paths.ts";

export type Host =
  | "toolhelm"
  | "Claude Desktop"
  | "Claude Code"
  | "Cline"
  | "Codex"
  | "Cursor"
  | "Gemini CLI"
  | "opencode"
  | "VS Code"
  | "Windsurf"
  | "Zed"
  | "other";

export const DEFAULT_CONFIG = "agent.config.json";

/** Where other hosts keep a project's servers. */
export const PROJECT_FILES = [
  ...[".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json", ".roo/mcp.json"],
  ...[".codex/config.toml", ".zed/settings.json", "opencode.json", "opencode.jsonc"],
];

/** A value that is wholly a shell-style variable, which only Gemini CLI expands. */
export const BARE_VARIABLE = /^(?:Bearer )?\$([A-Z_][A-Z\d_]*)$/;

// Roo Code and Kilo Code have Cline's format.
const FOLDERS = new Map<string, Host>([
  [".claude", "Claude Code"],
  [".codex", "Codex"],
  [".cursor", "Cursor"],
  [".gemini", "Gemini CLI"],
  [".kilocode", "Cline"],
  [".opencode", "opencode"],
  [".roo", "Cline"],
  [".vscode", "VS Code"],
  [".zed", "Zed"],
]);
const NAMES = new Map<string, Host>([
  ["claude_desktop_config.json", "Claude Desktop"],
  [".mcp.json", "Claude Code"],
  [".claude.json", "Claude Code"],
  ["cline_mcp_settings.json", "Cline"],
  ["mcp_settings.json", "Cline"],
  ["mcp.json", "Cursor"],
  ["mcp_config.json", "Windsurf"],
]);
/** The folders of files that serve all of a user's projects. */
const USER_FOLDERS: Partial<Record<Host, RegExp>> = {
  "VS Code": /[/\\]User([/\\]profiles[/\\][^/\\]+)?$/,
  Cline: /[/\\]settings$/,
  opencode: /[/\\]\.config[/\\]opencode$/,
  Zed: /[/\\](\.config[/\\]zed|Zed)$/,
};

// For a file that was renamed: keys, at the top or in a server, that give its host away.
const MARKS: [Host, RegExp][] = [
  ["toolhelm", /^(system|limits|baseURL|maxTokens|serverTools|prices|builtin|module)$/],
  ["Claude Desktop", /^(globalShortcut|preferences|isUsingBuiltInNodeForMcp)$/],
  ["Claude Code", /^(projects|numStartups|headersHelper|disabledMcpjsonServers)$/],
  ["Gemini CLI", /^(httpUrl|mcp|theme|ui|general|security|selectedAuthType|(allow|exclude)MCPServers)$/],
  ["Windsurf", /^(serverUrl|disabledTools)$/],
  ["other", /^(autoApprove|alwaysAllow|transportType|tools)$/],
];
/** Cline's longest timeout. In milliseconds, so little is of no use. */
const CLINE_MOST_SECONDS = 3600;

export const isToml = (file: string) => /\.toml$/i.test(file);

export function hostOf(file: string, root: JsonObject): Host {
  const name = basename(file);
  if (name === DEFAULT_CONFIG) return "toolhelm";
  if (isToml(file)) return "Codex";
  if (/^opencode\.jsonc?$/.test(name) || textOf(root.$schema).includes("//opencode.ai/")) return "opencode";
  if (!root.mcpServers) {
    if (root.context_servers) return "Zed";
    if (isObject(root.servers) || isObject(objectAt(root, "mcp").servers)) return "VS Code";
    if (Object.values(objectAt(root, "mcp")).some(isServer)) return "opencode";
  }
  const inFolder = /^(mcp|settings(\.local)?)\.json$/.test(name) && FOLDERS.get(basename(dirname(file)));
  return inFolder || NAMES.get(name) || hostByContent(name, root);
}

function hostByContent(name: string, root: JsonObject): Host {
  if (hasOnlyServers(root)) return "Claude Code";
  const servers = Object.values(objectAt(root, "mcpServers")).filter(isObject);
  const keys = [root, ...servers].flatMap(Object.keys);
  const marked = MARKS.find(([, mark]) => keys.some((key) => mark.test(key)))?.[0];
  if (marked && marked !== "other") return marked;
  const texts = servers.flatMap((server) =>
    ["env", "headers"].flatMap((key) => Object.values(objectAt(server, key))),
  );
  const bare = texts.some((value) => BARE_VARIABLE.test(textOf(value)));
  if (name === "settings.json" || bare || root.excludeTools || objectAt(root, "tools").exclude)
    return "Gemini CLI";
  const longest = Math.max(0, ...servers.map(({ timeout }) => (typeof timeout === "number" ? timeout : 0)));
  if (longest >= 1000) return longest > CLINE_MOST_SECONDS ? "Claude Code" : "Cline";
  const rules = Object.values(objectAt(root, "permissions")).flat();
  if (rules.some((rule) => /^(mcp__|[A-Z]\w*\()/.test(textOf(rule)))) return "other";
  return marked ?? "toolhelm";
}

export function isServer(value: unknown): boolean {
  return ["command", "url", "serverUrl", "httpUrl"].some((key) => objectAt(value)[key] !== undefined);
}

function hasOnlyServers(root: JsonObject): boolean {
  const values = Object.values(root);
  return values.length > 0 && values.every(isServer);
}

export function isClineEntry({ timeout, autoApprove, alwaysAllow, transportType }: JsonObject): boolean {
  return (
    typeof timeout === "number" &&
    timeout <= CLINE_MOST_SECONDS &&
    Boolean(autoApprove ?? alwaysAllow ?? transportType)
  );
}

/** Where the file lists its servers. An empty path is the top level, for a file with no wrapper round them. */
export function listsOf(host: Host, file: string, root: JsonObject): string[][] {
  if (host === "Codex") return [["mcp_servers"]];
  if (host === "Zed") return [["context_servers"]];
  if (host === "VS Code") return [["mcp", "servers"], ["servers"], ["mcpServers"]];
  if (host === "opencode") {
    const { servers } = objectAt(root, "mcp");
    return [isObject(servers) && !isServer(servers) ? ["mcp", "servers"] : ["mcp"]];
  }
  // A file of other settings may have a command or a url in one of them.
  const isBare = /^\.?mcp\.json$/.test(basename(file))
    ? Object.values(root).some(isServer)
    : hasOnlyServers(root);
  return [isBare && host !== "toolhelm" && !root.mcpServers ? [] : ["mcpServers"]];
}

/** The folder that the file's relative paths start from. A file for all projects gets `current`. */
export function projectOf(file: string, host: Host, current: string): string {
  const folder = dirname(file);
  if (host === "toolhelm") return folder;
  if (basename(file) === ".claude.json" || USER_FOLDERS[host]?.test(folder)) return current;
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
