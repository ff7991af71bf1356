// Whether a tool may be called: the config's rules, the run's flags, trust and standing approvals together.
import type { Config } from "../config/types.ts";
import type { Flags } from "../core/facts.ts";
import type { JsonObject } from "../core/json.ts";
import type { Catalog, CatalogTool } from "../mcp/catalog.ts";
import type { Pins } from "./pins.ts";
import { createRules, type Match, type Rules } from "./rules.ts";

export interface Ruling {
  effect: "allow" | "ask" | "deny" | "skip";
  basis: "rule" | "flag" | "trust" | "always" | "dry-run" | "changed" | "default";
  /** The basis, in words. */
  by: string;
  /** With "changed": the definition that was approved. */
  before?: unknown;
}

export class Policy {
  readonly pins: Pins;
  readonly #rules: Rules;
  readonly #flagRules: Rules;
  readonly #dryRun: boolean;

  constructor(config: Config, flags: Flags, pins: Pins) {
    this.pins = pins;
    this.#rules = createRules(config.permissions);
    this.#flagRules = createRules({ allow: flags.allow, deny: flags.deny });
    this.#dryRun = flags.dryRun === true;
  }

  decide(tool: CatalogTool, args: JsonObject): Promise<Ruling> {
    return this.#combine(tool, (rules) => rules.decide(tool.server, tool.name, args));
  }

  /** What holds whatever the arguments, and the argument rules that may change it. */
  async standing(tool: CatalogTool): Promise<Ruling & { conditional: Match[] }> {
    const of = (rules: Rules) => rules.standing(tool.server.name, tool.name);
    const conditional = [...of(this.#rules).conditional, ...of(this.#flagRules).conditional];
    return { ...(await this.#combine(tool, (rules) => of(rules).match)), conditional };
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

  async #combine(tool: CatalogTool, matchIn: (rules: Rules) => Match | undefined): Promise<Ruling> {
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

    const pin = await this.pins.get(tool);
    const always = pin?.always
      ? ({ effect: "allow", basis: "always", by: 'approved "always"' } as const)
      : undefined;
    const standing = byRule ?? always;
    if (!standing) return { effect: "ask", basis: "default", by: "no rule allows it" };
    // A built-in server changes only with toolhelm itself.
    return pin && pin.hash !== tool.hash && !tool.server.builtin ? changed(pin.definition) : standing;
  }
}

export function changed(before: unknown): Ruling {
  return { effect: "ask", basis: "changed", by: "its definition has changed since it was approved", before };
}
