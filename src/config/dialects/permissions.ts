// Sorts the `permissions` of another host's file into toolhelm's rules, and that host's own.
import { isObject, type JsonObject } from "../../core/json.ts";
import { nearest, plural } from "../../core/text.ts";
import { parseRule } from "../rule-syntax.ts";

const EFFECTS = ["allow", "ask", "deny"];
/** As in Bash(npm test) and mcp__server__tool. */
const THEIR_RULE = /^(mcp__|[A-Z]\w*(\(|$))/;

export function permissionsOf(
  given: unknown,
  servers: string[],
  warn: (message: string) => void,
): JsonObject {
  if (!isObject(given)) {
    warn("They are another host's, and are not used.");
    return {};
  }
  const lists: JsonObject = {};
  const unused: string[] = [];
  for (const [key, list] of Object.entries(given)) {
    if (EFFECTS.includes(key) && Array.isArray(list)) {
      // Another host's approvals are not carried over.
      const rules = list.map((rule) =>
        isOurs(rule, servers) ? [rule] : key === "allow" ? [] : translateRule(rule, servers),
      );
      const count = rules.filter((found) => found.length === 0).length;
      if (count > 0) unused.push(`${plural(count, "rule")} in ${key}`);
      lists[key] = rules.flat();
    } else if (nearest(key, EFFECTS) && [list].flat().some((rule) => isOurs(rule, servers))) {
      // A slip in our own rules, which the schema names.
      lists[key] = list;
    } else unused.push(JSON.stringify(key));
  }
  if (unused.length === 0) return lists;
  warn(`These are another host's, and are not used: ${unused.join(", ")}.`);
  if (Array.isArray(lists.allow)) lists.allow = lists.allow.filter((rule) => rule !== "*");
  return lists;
}

function isOurs(rule: unknown, servers: string[]): boolean {
  if (typeof rule !== "string" || THEIR_RULE.test(rule)) return false;
  try {
    return rule.includes("${") || Boolean(parseRule(rule));
  } catch {
    // One that begins as ours do has a slip in it, which must be reported.
    return [...servers, "*"].some((server) => rule.startsWith(`${server}.`));
  }
}

/** mcp__server__tool, Mcp(server:tool) and the like as server.tool. A rule for a host's own tool gives none. */
export function translateRule(rule: unknown, servers: string[]): string[] {
  if (typeof rule !== "string") return [];
  if (rule === "*" || rule === "mcp__*") return ["*"];
  const name = /^mcp\((.*)\)$/is.exec(rule)?.[1] ?? rule.replace(/\(.*/s, "").replace(/^mcp(__|:)/, "");
  return servers.flatMap((server) => {
    const quoted = /^[\w-]+$/.test(server) ? server : JSON.stringify(server);
    const spellings = [server, server.replace(/[^\w-]/g, "_"), "*"];
    if (spellings.includes(name)) return `${quoted}.*`;
    const starts = spellings.flatMap((spelling) => ["__", ":", "/"].map((joint) => spelling + joint));
    const start = starts.find((text) => name.startsWith(text));
    return start ? `${quoted}.${name.slice(start.length) || "*"}` : [];
  });
}
