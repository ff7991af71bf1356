// The `check` command: starts each server and says what is wrong, if anything.
import prices from "../../config/prices.json" with { type: "json" };
import { didYouMean, plural } from "../core/text.ts";
import { tariffOf } from "../model/prices.ts";
import { Policy } from "../policy/policy.ts";
import { catalogOf, NO_SERVERS, withHost } from "./host.ts";
import type { CommonOptions } from "./options.ts";
import { indent, print, printJson } from "./terminal.ts";

export function check(options: CommonOptions): Promise<number> {
  return withHost(options, async (host) => {
    const { config, servers, redactor } = host.parts;
    const catalog = await catalogOf(host, options.signal);
    const reports = redactor.clean(
      catalog.shelves.map(({ server, listing, tools, problems }) => ({
        name: server.name,
        ok: !listing.failure,
        failure: listing.failure,
        protocol: listing.protocol,
        tools: tools.length,
        prompts: listing.prompts.length,
        problems,
        repairs: tools.flatMap((tool) => tool.repairs.map((repair) => `${tool.id}: ${repair}`)),
        strayOutput: servers.server(server).output().stray,
      })),
    );
    const warnings = [...config.warnings, ...new Policy(config, {}).unmatched(catalog)];
    if (tariffOf(config.model, config).guessed) {
      warnings.push(
        `The price of ${config.model} is unknown, so it is counted at the highest known rate. Set it under "prices".${didYouMean(config.model, Object.keys(prices.models))}`,
      );
    }
    if (reports.length === 0) warnings.push(NO_SERVERS);
    if (config.baseURL === undefined && !config.anthropicKey && !process.env.ANTHROPIC_AUTH_TOKEN)
      warnings.push("ANTHROPIC_API_KEY is not set, in the environment or in .env beside the config.");
    const exitCode = catalog.failures.length > 0 ? 3 : 0;
    if (options.json) {
      printJson({
        ok: exitCode === 0,
        config: config.path,
        model: config.model,
        servers: reports,
        warnings,
        exitCode,
      });
      return exitCode;
    }
    print(`${config.path} is valid. Model: ${config.model}`);
    for (const server of reports) {
      const counts = [
        plural(server.tools, "tool"),
        ...(server.prompts ? [plural(server.prompts, "prompt")] : []),
      ];
      if (server.failure) print(`✗ ${server.name}: ${indent(server.failure).trimStart()}`);
      else print(`✓ ${server.name}: ${counts.join(", ")} (MCP ${server.protocol})`);
      for (const line of server.problems) print(`  ! ${line}`);
      for (const line of server.repairs) print(`  Adapted ${line}`);
      if (server.strayOutput.length > 0) {
        print(
          "  ! It wrote text that is not JSON-RPC to stdout. That is skipped; a server should log to stderr.",
        );
        print(indent(server.strayOutput.join("\n"), "    "));
      }
    }
    for (const warning of warnings) print(`! ${warning}`);
    return exitCode;
  });
}
