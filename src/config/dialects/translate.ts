// Reads any host's config as one of toolhelm's, with its variables still unexpanded.

import { dirname, resolve } from "node:path";
import { PROVIDERS } from "../../core/facts.ts";
import { findLeaf, isContainer, isObject, type JsonObject } from "../../core/json.ts";
import { nearest } from "../../core/text.ts";
import { type Document, labelled, type Path, type Report } from "../document.ts";
import { configSchema } from "../schema.ts";
import { type Host, hostOf, isServer, listsOf, objectAt, projectOf } from "./hosts.ts";
import { permissionsOf } from "./permissions.ts";
import { restrictClaudeCode, restrictGemini } from "./restrictions.ts";
import { translateServer, withSynonyms } from "./server.ts";
import { passwordsOf, respell } from "./spellings.ts";
import { restrictOpencode, restrictZed } from "./switches.ts";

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
  /** Servers that the file holds and `input` does not, and its comments. Both may hold secrets. */
  unused: unknown[];
  comments: string;
}

/** These hosts' own settings have names like ours, with other meanings. */
const SERVERS_ONLY: Host[] = ["Codex", "opencode", "Zed"];

/** `current` is the project folder for a config that has none of its own. */
export function translate(document: Document, path: string | undefined, current: string): Translation {
  if (!isObject(document.value)) document.report([], "A config is an object in { }.");
  const root = objectAt(document.value);
  const file = path ?? "";
  const host = path ? hostOf(file, root) : "toolhelm";
  const home = path ? projectOf(file, host, current) : current;
  const warnings: string[] = [];
  const project = host === "Claude Code" ? projectEntry(root, home, warnings) : undefined;
  const lists = listsOf(host, file, root);

  // Without a prototype, since a server may have any name.
  const servers: JsonObject = Object.create(null);
  const origins = new Map<unknown, { at: Path; spelled: Map<string, string> }>();
  const unused = Object.values(objectAt(root, "projects")).flatMap((one) =>
    Object.values(objectAt(one, "mcpServers")),
  );
  const settings = { ...root };
  for (const list of project ? [...lists, [...project, "mcpServers"]] : lists) {
    for (const [name, entry] of entriesAt(document, list)) {
      const at = [...list, name];
      if (list.length === 0) delete settings[name];
      if (servers[name]) unused.push(servers[name]);
      const context = { host, file, root, home, warn: (text: string) => warnings.push(labelled(at, text)) };
      const isForeign = host !== "toolhelm" && isObject(entry);
      const { server, spelled } = withSynonyms(
        isForeign ? respell(withDigits(entry, at, document), context) : objectAt(entry),
      );
      origins.set(name, { at, spelled });
      servers[name] = isForeign ? translateServer(server, context) : isObject(entry) ? server : entry;
      if (!isForeign || servers[name]) continue;
      delete servers[name];
      unused.push(entry);
    }
  }

  const input: JsonObject = { ...ourSettings(settings, host), mcpServers: servers };
  if (host !== "toolhelm" && input.permissions !== undefined) {
    const warn = (text: string) => warnings.push(labelled(["permissions"], text));
    input.permissions = permissionsOf(input.permissions, Object.keys(servers), warn);
  }
  if (host === "Gemini CLI") restrictGemini(document, file, servers);
  if (host === "opencode") restrictOpencode(root, servers);
  if (host === "Zed") restrictZed(root, servers);
  if (host === "Claude Code") {
    const rules = restrictClaudeCode(document, [dirname(file), home], project, servers);
    for (const [effect, list] of Object.entries(rules)) {
      const had = objectAt(input, "permissions");
      if (list.length > 0)
        input.permissions = { ...had, [effect]: [...new Set([had[effect] ?? [], list].flat())] };
    }
  }
  if (host !== "toolhelm" && Object.keys(servers).length === 0) {
    const where = `It lists none under "${lists[0]?.join(".")}".`;
    const why = warnings.length > 0 ? warnings.join(" ") : where;
    document.report([], `This file has no MCP server that toolhelm can use. ${why}`);
  }

  const report: Report = (at, ...rest) => {
    const [top, name, key, ...below] = at;
    const origin = top === "mcpServers" ? origins.get(name) : undefined;
    if (!origin) return document.report(at, ...rest);
    const within = key === undefined ? [] : [origin.spelled.get(String(key)) ?? key, ...below];
    document.report([...origin.at, ...within], ...rest);
  };
  const { comments } = document;
  return { host, input, home, report, warnings, passwords: passwordsOf(root), unused, comments };
}

/** A number for a server's process is text to it, so 3.10 and a long id keep their digits. */
function withDigits(entry: JsonObject, at: Path, document: Document): JsonObject {
  const isNumber = (leaf: unknown): leaf is number => typeof leaf === "number";
  const spelled = ["command", "args", "env", "environment"]
    .filter((key) => isContainer(entry[key]) && findLeaf(entry[key], isNumber) !== undefined)
    .map((key) => [key, document.asWritten?.([...at, key]) ?? entry[key]]);
  return { ...entry, ...Object.fromEntries(spelled) };
}

function entriesAt({ value, report }: Document, list: Path): [string, unknown][] {
  const key = list.at(-1);
  // An entry that lacks its command is a mistake to report, and no setting.
  const isEntry = ([name, entry]: [string, unknown]) =>
    isServer(entry) || (isObject(entry) && !Object.hasOwn(configSchema.shape, name));
  if (key === undefined) return Object.entries(objectAt(value)).filter(isEntry);
  const entries = objectAt(value, ...list.slice(0, -1))[key] ?? {};
  if (!isObject(entries)) report(list, 'It must be an object in { }, with a "name": { … } for each server.');
  return Object.entries(objectAt(entries));
}

/** toolhelm's own settings count in most files, and so do slips for those that matter most. The rest is theirs. */
function ourSettings(root: JsonObject, host: Host): JsonObject {
  if (host === "toolhelm") return root;
  if (SERVERS_ONLY.includes(host)) return {};
  const isOurs = (key: string, value: unknown) => {
    if (key === "model") return typeof value === "string" && /^claude-[\w.-]+$/.test(value);
    if (key === "provider") return PROVIDERS.some((provider) => provider === value);
    if (key === "$schema" || (key === "context" && host === "Gemini CLI")) return false;
    if (Object.hasOwn(configSchema.shape, key)) return true;
    return (
      key.length > 7 && key !== "mcpServers" && nearest(key, ["mcpServers", "permissions"]) !== undefined
    );
  };
  return Object.fromEntries(Object.entries(root).filter(([key, value]) => isOurs(key, value)));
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
