// Whether a tool may be called: the config's rules, the run's flags, trust and standing approvals together.
import type { Config } from "../config/types.ts";
import type { Flags } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import { matchesGlob } from "../core/text.ts";
import type { Catalog, CatalogTool } from "../mcp/catalog.ts";
import type { Bar, BuiltinCall } from "../tool-sdk/builtin-call.ts";
import { type Demand, demandOf, namesArgument, restrictionsOn } from "./file-rules.ts";
import type { Pins } from "./pins.ts";
import { createRules, type Match, type Rules } from "./rules.ts";

export interface Ruling {
  effect: "allow" | "ask" | "deny" | "skip";
  basis: "rule" | "flag" | "trust" | "always" | "dry-run" | "changed" | "path" | "default";
  /** The basis, in words. */
  by: string;
  /** With "changed": the definition that was approved. */
  before?: unknown;
}

const NO_RULES = createRules({});
/** Runs share their config's rules. */
const parsed = new WeakMap<Config["permissions"], Rules>();

export class Policy {
  readonly pins: Pins;
  readonly #rules: Rules;
  readonly #flagRules: Rules;
  readonly #dryRun: boolean;

  constructor(config: Config, flags: Flags, pins: Pins) {
    this.pins = pins;
    this.#rules = parsed.get(config.permissions) ?? createRules(config.permissions);
    parsed.set(config.permissions, this.#rules);
    const { allow, deny } = flags;
    this.#flagRules = allow || deny ? createRules({ allow, deny }) : NO_RULES;
    this.#dryRun = flags.dryRun === true;
  }

  decide(tool: CatalogTool, args: JsonObject): Promise<Ruling> {
    const demand = this.#demandOf(tool, args);
    const matchIn = (rules: Rules) => {
      const own = rules.decide(tool.server, tool.name, args, demand?.isMetBy);
      const met = restrictionsIn(rules, tool, args).flatMap(({ direct, match }) => (direct ? match : []));
      return [own, ...met].find((match) => match?.effect === "deny") ?? met[0] ?? own;
    };
    return this.#combine(tool, matchIn, demand);
  }

  /** What the files server must itself keep a call from, since only it sees what a folder holds. */
  reachOf(tool: CatalogTool, args: JsonObject): Pick<BuiltinCall, "bars" | "named"> {
    if (tool.server.builtin !== "files") return {};
    const both = [this.#rules, this.#flagRules];
    const bars: Record<string, Bar[]> = {};
    for (const { argument, match, direct, globs } of both.flatMap((rules) =>
      restrictionsIn(rules, tool, args),
    )) {
      // A person has been asked about such a call.
      if (direct && match.effect === "ask") continue;
      // The diff of an edit is part of that question.
      if (argument === "content" && match.effect === "ask" && tool.name !== "list") continue;
      bars[argument] = [
        ...(bars[argument] ?? []),
        { rule: `the ${match.effect} rule "${match.rule}"`, globs },
      ];
    }
    const read = "from" in args ? "from" : "path";
    const named = both.some((rules) =>
      rules.allows(tool.server, tool.name, args, (rule) => namesArgument(rule, read)),
    );
    return { bars, named };
  }

  /** What holds whatever the arguments, and the argument rules that may change it. */
  async standing(tool: CatalogTool): Promise<Ruling & { conditional: Match[] }> {
    const demand = this.#demandOf(tool, {});
    const of = (rules: Rules) => rules.standing(tool.server.name, tool.name, demand?.isMetBy);
    const conditional = [...of(this.#rules).conditional, ...of(this.#flagRules).conditional];
    return { ...(await this.#combine(tool, (rules) => of(rules).match, demand)), conditional };
  }

  /** A tool that is denied outright is not offered to the model. */
  offers(tool: CatalogTool): boolean {
    return [this.#rules, this.#flagRules].every(
      (rules) => rules.standing(tool.server.name, tool.name).match?.effect !== "deny",
    );
  }

  unmatched(catalog: Catalog): string[] {
    const tools = catalog.tools.map((t) => ({
      server: t.server.name,
      tool: t.name,
      inputSchema: t.original.inputSchema,
    }));
    const down = catalog.failures.map(({ server }) => server.name);
    return [this.#rules, this.#flagRules].flatMap((rules) => rules.unmatched(tools, down));
  }

  #demandOf({ server, name }: CatalogTool, args: JsonObject): Demand | undefined {
    if (server.builtin !== "files") return undefined;
    const isHeldBack = (other: string) =>
      server.excludeTools.some((pattern) => matchesGlob(pattern, other)) ||
      [this.#rules, this.#flagRules].some(
        (rules) => (rules.standing(server.name, other).match?.effect ?? "allow") !== "allow",
      );
    return demandOf({ server, tool: name, args }, isHeldBack);
  }

  async #combine(
    tool: CatalogTool,
    matchIn: (rules: Rules) => Match | undefined,
    demand?: Demand,
  ): Promise<Ruling> {
    const [rule, flag] = [matchIn(this.#rules), matchIn(this.#flagRules)];
    const byRule = rule && {
      effect: rule.effect,
      basis: "rule" as const,
      by: `${rule.effect} rule "${rule.rule}"`,
    };
    const byFlag = flag && {
      effect: flag.effect,
      basis: "flag" as const,
      by: `--${flag.effect} "${flag.rule}"`,
    };
    if (byRule?.effect === "deny") return byRule;
    if (byFlag?.effect === "deny") return byFlag;
    if (this.#dryRun && !tool.safe) return { effect: "skip", basis: "dry-run", by: "--dry-run" };
    if (byRule?.effect === "ask") return byRule;
    if (tool.safe)
      return byRule ?? { effect: "allow", basis: "trust", by: "read-only, and its server is trusted" };
    if (byFlag) return byFlag;
    if (demand?.ofPath) return byRule ?? { effect: "ask", basis: "path", by: demand.why };

    const pin = await this.pins.get(tool);
    const always = pin?.always
      ? ({ effect: "allow", basis: "always", by: 'approved "always"' } as const)
      : undefined;
    const standing = byRule ?? always;
    if (!standing) return { effect: "ask", basis: "default", by: demand?.why ?? "no rule allows it" };
    // A built-in server changes only with toolhelm itself.
    return pin && pin.hash !== tool.hash && !tool.server.builtin ? changed(pin.definition) : standing;
  }
}

function restrictionsIn(rules: Rules, { server, name }: CatalogTool, args: JsonObject) {
  return server.builtin === "files" ? restrictionsOn({ server, tool: name, args }, rules.all) : [];
}

export function changed(before: unknown): Ruling {
  return { effect: "ask", basis: "changed", by: "its definition has changed since it was approved", before };
}
