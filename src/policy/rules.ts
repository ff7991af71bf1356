// The allow, ask and deny rules: which of them decides a call, and which match nothing.

import { type ParsedRule, parseRule } from "../config/rule-syntax.ts";
import type { ServerConfig } from "../config/types.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { didYouMean } from "../core/text.ts";
import { possiblyMeets, surelyMeets } from "./rule-arguments.ts";
import { groundOf } from "./rule-paths.ts";

export { exactRule } from "../config/rule-syntax.ts";

export interface Match {
  effect: "allow" | "ask" | "deny";
  rule: string;
}

interface ListedTool {
  server: string;
  tool: string;
  inputSchema: unknown;
}

export interface Rules {
  /** Strongest first. */
  all: readonly Rule[];
  /** The rule that decides this call, if any does. An allow rule must also be one that `counts`. */
  decide(server: ServerConfig, tool: string, args: JsonObject, counts?: Counts): Match | undefined;
  /** Whether such an allow rule matches, whatever rule decides. */
  allows(server: ServerConfig, tool: string, args: JsonObject, counts: Counts): boolean;
  /** What holds whatever the arguments, and the argument rules that may change it. */
  standing(server: string, tool: string, counts?: Counts): { match: Match | undefined; conditional: Match[] };
  /** A sentence for each rule that matches no tool, or names an argument that its tools lack. */
  unmatched(tools: readonly ListedTool[], unavailableServers: readonly string[]): string[];
}

export type Rule = ParsedRule & { match: Match };
type Counts = (allow: ParsedRule) => boolean;

const STRONGEST_FIRST = ["deny", "ask", "allow"] as const;

export function createRules(lists: Partial<Record<Match["effect"], readonly string[]>>): Rules {
  const rules: Rule[] = STRONGEST_FIRST.flatMap((effect) =>
    [...new Set(lists[effect])].map((rule) => ({ ...parseRule(rule), match: { effect, rule } })),
  );
  const naming = (server: string, tool: string, counts?: Counts) =>
    rules.filter(
      (rule) => rule.names(server, tool) && (rule.match.effect !== "allow" || counts?.(rule) !== false),
    );
  return {
    all: rules,
    decide: (server, tool, args, counts) =>
      naming(server.name, tool, counts).find((rule) => isMet(rule, server, args))?.match,
    allows: (server, tool, args, counts) =>
      naming(server.name, tool, counts).some(
        (rule) => rule.match.effect === "allow" && isMet(rule, server, args),
      ),
    standing(server, tool, counts) {
      const named = naming(server, tool, counts);
      const match = named.find((rule) => rule.conditions.length === 0)?.match;
      const weaker = named.findIndex((rule) => rule.match.effect === match?.effect);
      return { match, conditional: (match ? named.slice(0, weaker) : named).map((rule) => rule.match) };
    },
    unmatched(tools, unavailableServers) {
      return rules
        .filter((rule) => !unavailableServers.some(rule.reaches))
        .flatMap((rule) => complaint(rule, tools) ?? []);
    },
  };
}

function isMet({ conditions, match }: Rule, server: ServerConfig, args: JsonObject): boolean {
  const meets = match.effect === "allow" ? surelyMeets : possiblyMeets;
  return conditions.every((condition) => meets(condition, args, groundOf(server)));
}

function complaint(rule: Rule, tools: readonly ListedTool[]): string | undefined {
  const subject = `The ${rule.match.effect} rule ${JSON.stringify(rule.match.rule)}`;
  const named = tools.filter(({ server, tool }) => rule.names(server, tool));
  if (named.length === 0) {
    const names = tools.map(({ server, tool }) => `${server}.${rule.name.endsWith(".*") ? "*" : tool}`);
    return `${subject} matches no tool.${didYouMean(rule.name, new Set(names))}`;
  }
  const known = new Set(named.flatMap(({ inputSchema }) => argumentsOf(inputSchema)));
  const missing = rule.conditions.find(
    ({ argument }) => !known.has(argument) && !known.has(argument.split(".")[0] ?? ""),
  );
  if (!missing) return undefined;
  const owner = named.length === 1 ? "its tool lacks" : "none of its tools has";
  const hint = didYouMean(missing.argument, known);
  return `${subject} names the argument "${missing.argument}", which ${owner}.${hint}`;
}

function argumentsOf(schema: unknown): string[] {
  if (!isObject(schema)) return [];
  const branches = [schema.anyOf, schema.oneOf, schema.allOf].flat();
  return [schema, ...branches].flatMap((part) =>
    isObject(part) && isObject(part.properties) ? Object.keys(part.properties) : [],
  );
}
