// Carries over the tools that opencode and Zed switch off, where a later switch overrides an earlier one.
import { isObject, type JsonObject } from "../../core/json.ts";
import { matchesGlob } from "../../core/text.ts";
import { objectAt, textOf } from "./hosts.ts";

/** A pattern for a server's tools, and whether they are on. */
type Switch = [pattern: string, on: boolean];

export function restrictOpencode(root: JsonObject, servers: JsonObject): void {
  const agent = objectAt(root, "agent", textOf(root.default_agent) || "build");
  const switches = [root, agent].flatMap(({ tools, permission }): Switch[] => {
    const actions = typeof permission === "string" ? { "*": permission } : objectAt(permission);
    return [...Object.entries(objectAt(tools)), ...Object.entries(actions)].map(([pattern, action]) => {
      const chosen = isObject(action) ? action["*"] : action;
      return [pattern, chosen !== false && chosen !== "deny"];
    });
  });
  for (const [name, server] of Object.entries(servers)) {
    // opencode calls a tool server_tool.
    const prefix = `${name.replace(/[^\w-]/g, "_")}_`;
    const mine = switches.flatMap(([given, on]) => {
      const pattern = on ? given : given.replaceAll("?", "*");
      return remainders(pattern, prefix).map((rest): Switch => [rest, on]);
    });
    apply(server, mine);
  }
}

/** The patterns for what may follow `prefix` in a name that `pattern` matches. */
function remainders(pattern: string, prefix: string): string[] {
  const rests = pattern.split("").flatMap((character, at) => {
    // A star that takes the end of the prefix may take the start of the rest too.
    const head = pattern.slice(0, character === "*" ? at + 1 : at);
    return matchesGlob(head, prefix) ? pattern.slice(at) : [];
  });
  return rests.filter((rest) => !rests.some((wider) => wider !== rest && matchesGlob(wider, rest)));
}

export function restrictZed(root: JsonObject, servers: JsonObject): void {
  const agent = objectAt(root, "agent");
  const permissions = objectAt(agent, "tool_permissions");
  const profile = objectAt(agent, "profiles", textOf(agent.default_profile) || "write");
  for (const [name, server] of Object.entries(servers)) {
    const prefix = `mcp:${name}:`;
    const decided = Object.entries(objectAt(permissions, "tools")).flatMap(([id, rule]): Switch[] => {
      const action = objectAt(rule).default;
      return id.startsWith(prefix) && action ? [[id.slice(prefix.length), action !== "deny"]] : [];
    });
    const picked = Object.entries(objectAt(profile, "context_servers", name, "tools"));
    apply(server, [
      ["*", profile.enable_all_context_servers !== false],
      ...picked.map(([tool, on]): Switch => [tool, on !== false]),
    ]);
    apply(server, [["*", permissions.default !== "deny"], ...decided]);
  }
}

/** Only ever narrows. A tool stays off if two lists cannot say that it is switched on again. */
function apply(server: unknown, switches: Switch[]): void {
  if (!isObject(server)) return;
  let include: string[] | undefined;
  let exclude: string[] = [];
  for (const [pattern, on] of switches) {
    if (pattern === "*") [include, exclude] = [on ? undefined : [], []];
    else if (!on) exclude.push(pattern);
    else {
      include?.push(pattern);
      exclude = exclude.filter((off) => !matchesGlob(pattern, off));
    }
  }
  const had = server.includeTools;
  if (include)
    server.includeTools = Array.isArray(had) ? include.filter((tool) => had.includes(tool)) : include;
  if (exclude.length > 0) server.excludeTools = [server.excludeTools ?? [], exclude].flat();
}
