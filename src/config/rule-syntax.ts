// How a permission rule is written: server.tool, then any conditions in parentheses.
import { ToolhelmError } from "../core/errors.ts";
import { matchesGlob } from "../core/text.ts";
import { isUrlPattern, urlPattern } from "./rule-urls.ts";

export interface Condition {
  argument: string;
  pattern: string;
}

export interface ParsedRule {
  /** The part before the conditions. */
  name: string;
  names(server: string, tool: string): boolean;
  /** Whether it could name some tool of this server. */
  reaches(server: string): boolean;
  conditions: Condition[];
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const RULE = new RegExp(String.raw`^((?:${QUOTED}|[^"()])+)(?:\((.*)\))?$`, "s");
const QUOTED_NAME = new RegExp(String.raw`^(${QUOTED}|[^"]+)\.(${QUOTED}|[^"]+)$`, "s");
const CONDITION = new RegExp(String.raw`\s*([^\s=,"()!<>~]+)\s*=\s*(${QUOTED}|[^\s,"][^,]*)\s*(,|$)`, "sy");

export function parseRule(rule: string): ParsedRule {
  const refuse = (why: string): never => {
    throw new ToolhelmError("config", `The rule ${JSON.stringify(rule)} is malformed. ${why}`);
  };
  const unquote = (text: string): string => {
    try {
      return text.startsWith('"') ? JSON.parse(text) : text.trim();
    } catch {
      return refuse("Text in quotes is written as in JSON, with \\\\ for a backslash.");
    }
  };
  const [, head, body] = RULE.exec(rule.trim()) ?? [];
  if (head === undefined) return refuse("Write server.tool, or server.tool(argument=pattern).");
  const name = head.trim();

  const conditions: Condition[] = [];
  CONDITION.lastIndex = 0;
  for (let more = body !== undefined; more; ) {
    const [, argument, value, comma] = CONDITION.exec(body ?? "") ?? [];
    if (argument === undefined || value === undefined) {
      return refuse(
        `Write each condition as argument=pattern, and put a pattern that holds a comma in "quotes".`,
      );
    }
    const pattern = unquote(value);
    if (isUrlPattern(pattern) && !urlPattern(pattern))
      refuse("Write a URL as in https://*.example.com/docs/*, with no user name.");
    conditions.push({ argument, pattern });
    more = comma === ",";
  }

  if (name.includes('"')) {
    const [, server, tool] = QUOTED_NAME.exec(name) ?? [];
    if (!server || !tool) return refuse('Quotes go round a whole name, as in server."odd name".');
    const matcher = (part: string) => {
      const wanted = unquote(part);
      return (text: string) => (part.startsWith('"') ? text === wanted : matchesGlob(wanted, text));
    };
    const [isServer, isTool] = [matcher(server), matcher(tool)];
    return { name, conditions, reaches: isServer, names: (s, t) => isServer(s) && isTool(t) };
  }

  if (/,|\s\.|\.\s/.test(name)) refuse("Give one rule at a time, with no space round the dot.");
  if (!/[.*]/.test(name) || /^\.|\.$/.test(name)) refuse(`A rule names server.tool. ${guess(name)}`);
  const [fixed = ""] = name.split("*");
  return {
    name,
    conditions,
    names: (server, tool) => matchesGlob(name, `${server}.${tool}`),
    reaches: (server) => fixed.startsWith(`${server}.`) || (fixed !== name && `${server}.`.startsWith(fixed)),
  };
}

function guess(name: string): string {
  const bare = name.replace(/^mcp__|^\.|\.$/g, "");
  const dotted = bare.replace(/__|[:/]/, ".");
  if (dotted !== bare) return `Did you mean "${dotted}"?`;
  return `Write "${bare}.*" for all of a server's tools, or "*.${bare}" for a tool on any server.`;
}

/** A rule that matches this tool and no other, whatever its name holds. */
export function exactRule(server: string, tool: string): string {
  // A dot is quoted too: a.b.c alone could be tool "b.c" of "a", or tool "c" of "a.b".
  return [server, tool].map((part) => (/^[\w-]+$/.test(part) ? part : JSON.stringify(part))).join(".");
}
