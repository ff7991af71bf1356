// Carries over what a host forbids outside a server's own entry: disabled servers, excluded and denied tools.
import { dirname, join } from "node:path";
import { isObject, type JsonObject } from "../../core/json.ts";
import { isFile } from "../code.ts";
import { type Document, type Path, readDocument } from "../document.ts";
import { objectAt } from "./hosts.ts";
import { translateRule } from "./permissions.ts";

/** Gemini CLI's lists, in their present and earlier places. */
export function restrictGemini(document: Document, file: string, servers: JsonObject): void {
  const lower = (list: string[] | undefined) => list?.map((name) => name.trim().toLowerCase());
  const allowed = lower(listAt(document, ["mcp", "allowed"]) ?? listAt(document, ["allowMCPServers"]));
  const excluded = lower(listsAt(document, [["mcp", "excluded"], ["excludeMCPServers"]]));
  const tools = listsAt(document, [["tools", "exclude"], ["excludeTools"]]);
  const [switches] = companions([join(dirname(file), "mcp-server-enablement.json")]);
  for (const [name, server] of Object.entries(servers)) {
    if (!isObject(server)) continue;
    const id = name.trim().toLowerCase();
    const off = objectAt(switches?.value, id).enabled === false;
    if (off || excluded?.includes(id) || (allowed?.length && !allowed.includes(id))) server.disabled = true;
    const prefixesOf = (owner: string) => [`${owner}__`, `mcp_${owner}_`];
    const mine = tools.flatMap((entry) => {
      const tool = entry.replace(/\(.*/s, "");
      const prefix = prefixesOf(name).find((start) => tool.startsWith(start));
      if (prefix) return tool.slice(prefix.length);
      if (tool === "mcp_*") return "*";
      return Object.keys(servers)
        .flatMap(prefixesOf)
        .some((start) => tool.startsWith(start))
        ? []
        : tool;
    });
    if (mine.length > 0) server.excludeTools = [server.excludeTools ?? [], mine].flat();
  }
}

/** Claude Code keeps these in the file itself, and in .claude/settings.json beside it. Returns the rules. */
export function restrictClaudeCode(
  document: Document,
  folders: string[],
  project: Path | undefined,
  servers: JsonObject,
): { ask: string[]; deny: string[] } {
  const files = folders.flatMap((dir) =>
    ["settings.json", "settings.local.json"].map((name) => join(dir, ".claude", name)),
  );
  const others = companions([...new Set(files)]);
  const documents = [document, ...others];
  const switches = ["disabledMcpServers", "disabledMcpjsonServers"].flatMap((key) =>
    project ? [[key], [...project, key]] : [[key]],
  );
  for (const name of documents.flatMap((source) => listsAt(source, switches))) {
    const server = servers[name];
    if (isObject(server)) server.disabled = true;
  }
  const rules = (effect: string) =>
    documents
      .flatMap((source) => listsAt(source, [["permissions", effect]]))
      .flatMap((rule) => translateRule(rule, Object.keys(servers)));
  const found = { ask: rules("ask"), deny: rules("deny") };
  for (const other of others) other.finish();
  return found;
}

function companions(files: string[]): Document[] {
  return files.filter(isFile).map(readDocument);
}

function listsAt(document: Document, paths: Path[]): string[] {
  return paths.flatMap((at) => listAt(document, at) ?? []);
}

/** A restriction that cannot be read is a mistake, never an empty list. */
function listAt({ value, report }: Document, at: Path): string[] | undefined {
  const list = objectAt(value, ...at.slice(0, -1))[at.at(-1) ?? ""];
  if (list === undefined || list === null) return undefined;
  if (Array.isArray(list) && list.every((item) => typeof item === "string")) return list;
  report(at, "It must be a list of names in [ ].");
  return undefined;
}
