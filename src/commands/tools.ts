// The `tools` command: each tool, the rule that decides it, and what each server costs in tokens.
import { modelName } from "../bridge/names.ts";
import { firstLine, matchesGlob, plural } from "../core/text.ts";
import { deferredOf, definitionOf, searchCatalog } from "../host-tools/search/definitions.ts";
import { sizesOf } from "../host-tools/sizes.ts";
import type { CatalogTool } from "../mcp/catalog.ts";
import { promptsOf } from "../mcp/prompts.ts";
import { roughTokens } from "../model/size.ts";
import { fittedTable, indent, print, printJson, say } from "../terminal/print.ts";
import { endpointFor } from "./check-model.ts";
import { catalogOf, NO_SERVERS, withHost } from "./shared/host.ts";
import type { AgentFlagOptions } from "./shared/options.ts";

interface ToolsOptions extends AgentFlagOptions {
  search?: string;
  limit?: number;
  forget?: string;
}

export function tools(options: ToolsOptions): Promise<number> {
  return withHost(options, async (host) => {
    const { config, redactor } = host.parts;
    const policy = host.policy(options);
    const catalog = await catalogOf(host, options.signal);
    const { forget, search } = options;
    if (forget !== undefined) {
      let approved = 0;
      for (const tool of catalog.tools) {
        if (!matchesGlob(forget, tool.id) || !(await policy.pins.get(tool))?.always) continue;
        await policy.pins.remove(tool);
        approved++;
      }
      say(`Took back ${plural(approved, "approval")}.`);
    }
    const { endpoint } = await endpointFor(host, { ...options, offline: config.baseURL === undefined });
    const deferred = deferredOf(
      catalog.tools.filter((tool) => policy.offers(tool)),
      sizesOf(config, endpoint),
    );
    const describe = async (tool: CatalogTool) => {
      const { effect, by, conditional } = await policy.standing(tool);
      const definition = definitionOf(modelName(tool.server.name, tool.name, new Set()), tool, false);
      return {
        name: tool.id,
        server: tool.server.name,
        description: tool.description,
        inputSchema: tool.original.inputSchema,
        decision: effect,
        rule: [by, ...conditional.map((match) => `but ${match.effect} "${match.rule}"`)].join(", "),
        tokens: roughTokens(definition),
        loaded: policy.offers(tool) && !deferred.has(tool),
      };
    };
    const shown =
      search === undefined
        ? catalog.tools
        : (await searchCatalog(catalog, search, options.limit ?? 10)).map(({ tool }) => tool);
    const listed = await Promise.all(shown.map(describe));
    const servers = (search === undefined ? catalog.servers : []).map(({ server: { name }, listing }) => {
      const own = listed.filter((tool) => tool.server === name);
      const sum = (some: typeof own) => some.reduce((total, tool) => total + tool.tokens, 0);
      return {
        name,
        failure: listing.failure,
        tools: own.length,
        tokens: sum(own),
        loadedTokens: sum(own.filter((tool) => tool.loaded)),
      };
    });
    const prompts = promptsOf(catalog).map(({ id, description, arguments: args }) => ({
      name: id,
      description,
      arguments: args,
    }));
    const warnings = redactor.clean([
      ...config.warnings,
      ...(config.servers.length === 0 ? [NO_SERVERS] : []),
      ...catalog.failures.map(
        ({ server, message }) => `The server "${server.name}" is unavailable: ${message}`,
      ),
      ...catalog.servers.flatMap((offer) => offer.problems),
      ...policy.unmatched(catalog),
    ]);

    const rows = (some: typeof listed) =>
      fittedTable(
        some.map((tool) => [tool.name, tool.decision, tool.rule, firstLine(tool.description, 70)]),
        2,
      );
    if (options.json) printJson({ tools: listed, servers, prompts, warnings });
    else if (search !== undefined) print(rows(listed) || "No tool matches.");
    else {
      for (const { name, tools: count, tokens, loadedTokens } of servers.filter(
        (server) => !server.failure,
      )) {
        print(
          `${name}: ${plural(count, "tool")}, about ${tokens} tokens, of which ${loadedTokens} are in every request`,
        );
        if (count > 0) print(indent(rows(listed.filter((tool) => tool.server === name))));
      }
      if (prompts.length > 0) {
        const usage = (args: (typeof prompts)[number]["arguments"]) =>
          args.map((arg) => (arg.required ? `${arg.name}=…` : `[${arg.name}=…]`)).join(" ");
        print(
          `Prompts, for run --prompt:\n${indent(
            fittedTable(
              prompts.map((one) => [one.name, usage(one.arguments), firstLine(one.description ?? "", 70)]),
              2,
            ),
          )}`,
        );
      }
    }
    for (const warning of warnings) say(`! ${warning}`, "yellow");
    return catalog.unusable ? 3 : 0;
  });
}
