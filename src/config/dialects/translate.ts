// Reads any host's config as one of toolhelm's, with its variables still unexpanded.

import { dirname, resolve } from "node:path";
import { PROVIDERS } from "../../core/facts.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import { nearest } from "../../core/text.ts";
import { type Document, labelled, type Path, type Report } from "../document.ts";
import { configSchema } from "../schema.ts";
import { inputVariable, mapStrings } from "../variables.ts";
import { type Host, hostOf, objectAt, projectOf, textOf } from "./hosts.ts";
import { restrictClaudeCode, restrictGemini } from "./restrictions.ts";
import { translateServer, withSynonyms } from "./server.ts";

export interface Translation {
  host: Host;
  input: JsonObject;
  /** The folder that its relative paths start from. */
  home: string;
  /** Takes a place in `input`, and points at the place in the file that it came from. */
  report: Report;
  warnings: string[];
  /** Variables that the file marks as passwords. */
  passwords: string[];
}

/** `current` is the project folder for a config that has none of its own. */
export function translate(document: Document, file: string | undefined, current: string): Translation {
  if (!isObject(document.value)) document.report([], "A config is an object in { }.");
  const root = objectAt(document.value);
  const host = file ? hostOf(file, root) : "toolhelm";
  const home = file ? projectOf(file, host, current) : current;
  const warnings: string[] = [];
  const project = host === "Claude Code" ? projectEntry(root, home, warnings) : undefined;
  const inputs = [root.inputs, objectAt(root, "mcp").inputs].flat().filter(isObject);

  // Without a prototype, since a server may have any name.
  const servers: JsonObject = Object.create(null);
  const origins = new Map<unknown, { at: Path; spelled: Map<string, string> }>();
  const lists: Path[] =
    host === "VS Code" ? [["mcp", "servers"], ["servers"], ["mcpServers"]] : [["mcpServers"]];
  for (const list of project ? [...lists, [...project, "mcpServers"]] : lists) {
    const entries = objectAt(root, ...list.slice(0, -1))[list.at(-1) ?? ""] ?? {};
    if (!isObject(entries))
      document.report(list, 'It must be an object in { }, with a "name": { … } for each server.');
    for (const [name, entry] of Object.entries(objectAt(entries))) {
      const at = [...list, name];
      const warn = (message: string) => warnings.push(labelled(at, message));
      const { server, spelled } = withSynonyms(objectAt(entry));
      origins.set(name, { at, spelled });
      if (!isObject(entry)) servers[name] = entry;
      else if (host === "toolhelm") servers[name] = server;
      else {
        const braced = mapStrings(server, (text) => ourVariables(text, host, inputs));
        servers[name] = translateServer(braced, { host, root, home, warn });
        if (!servers[name]) delete servers[name];
      }
    }
  }

  const input: JsonObject = {
    ...(host === "toolhelm" ? root : ourSettings(root, host)),
    mcpServers: servers,
  };
  if (file && host === "Gemini CLI") restrictGemini(document, file, servers);
  if (file && host === "Claude Code") {
    const rules = restrictClaudeCode(document, [dirname(file), home], project, servers);
    for (const [effect, list] of Object.entries(rules)) {
      const had = objectAt(input, "permissions");
      if (list.length > 0)
        input.permissions = { ...had, [effect]: [...new Set([had[effect] ?? [], list].flat())] };
    }
  }
  if (host !== "toolhelm" && origins.size === 0) warnings.push(`This ${host} file names no MCP servers.`);

  const report: Report = (at, ...rest) => {
    const [top, name, key, ...below] = at;
    const origin = top === "mcpServers" ? origins.get(name) : undefined;
    if (!origin) return document.report(at, ...rest);
    const within = key === undefined ? [] : [origin.spelled.get(String(key)) ?? key, ...below];
    document.report([...origin.at, ...within], ...rest);
  };
  const passwords = inputs.filter(({ password }) => password).map(({ id }) => inputVariable(textOf(id)));
  return { host, input, home, report, warnings, passwords };
}

/** toolhelm's own settings count in any file, and so do slips for those that matter most. The rest is theirs. */
function ourSettings(root: JsonObject, host: Host): JsonObject {
  const isOurs = (key: string, value: unknown) => {
    if (key === "model") return typeof value === "string" && /^claude-[\w.-]+$/.test(value);
    if (key === "provider") return PROVIDERS.some((provider) => provider === value);
    if (key === "$schema" || (key === "context" && host === "Gemini CLI")) return false;
    if (Object.hasOwn(configSchema.shape, key)) return true;
    return (
      key.length > 7 && key !== "mcpServers" && nearest(key, ["mcpServers", "permissions"]) !== undefined
    );
  };
  const settings = Object.fromEntries(Object.entries(root).filter(([key, value]) => isOurs(key, value)));
  if (host === "Claude Code" && isObject(settings.permissions)) {
    const { defaultMode, additionalDirectories, disableBypassPermissionsMode, ...lists } =
      settings.permissions;
    // Its own rules look like Bash(npm test) or mcp__server__tool.
    const ours = (rule: unknown) => typeof rule !== "string" || !/^(mcp__|[A-Z]\w*(\(|$))/.test(rule);
    settings.permissions = Object.fromEntries(
      Object.entries(lists).map(([effect, list]) => [effect, Array.isArray(list) ? list.filter(ours) : list]),
    );
  }
  return settings;
}

/** Where ~/.claude.json keeps the servers of the project that `home` is in. */
function projectEntry(root: JsonObject, home: string, warnings: string[]): Path | undefined {
  const projects = Object.keys(objectAt(root, "projects"));
  let mine: string | undefined;
  for (let dir = home; mine === undefined; dir = dirname(dir)) {
    mine = projects.find((path) => resolve(path) === dir);
    if (dir === dirname(dir)) break;
  }
  const others = projects.filter(
    (path) => path !== mine && Object.keys(objectAt(root, "projects", path, "mcpServers")).length > 0,
  );
  if (others.length > 0) {
    const names = others.slice(0, 3).map((path) => JSON.stringify(path));
    warnings.push(
      `Servers of other projects, such as ${names.join(", ")}, are used only when toolhelm runs there.`,
    );
  }
  return mine === undefined ? undefined : ["projects", mine];
}

function ourVariables(text: string, host: Host, inputs: JsonObject[]): string {
  if (host === "Gemini CLI") {
    const braced = text.replace(/\$([A-Za-z_]\w*)/g, "$${$1}");
    return process.platform === "win32" ? braced.replace(/%([A-Za-z_]\w{2,})%/g, "$${$1}") : braced;
  }
  return text.replace(/\$\{input:([^{}:]+)\}/g, (whole, id: string) => {
    const fallback = inputs.find((input) => input.id === id)?.default;
    return typeof fallback === "string" ? `\${input:${id}:-${fallback}}` : whole;
  });
}
