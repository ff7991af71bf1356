// The `check` command: starts each server, tries the model, and says what is wrong, if anything.
import { plural } from "../core/text.ts";
import { indent, print, printJson } from "../terminal/print.ts";
import { checkModel } from "./check-model.ts";
import { catalogOf, NO_SERVERS, withHost } from "./shared/host.ts";
import type { AgentFlagOptions } from "./shared/options.ts";

export function check(options: AgentFlagOptions & { offline?: boolean }): Promise<number> {
  return withHost(options, async (host) => {
    const { config, servers, redactor } = host.parts;
    const trying = checkModel(host, options);
    const catalog = await catalogOf(host, options.signal);
    const reports = redactor.clean(
      catalog.servers.map(({ server, listing, tools, problems }) => ({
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
    const warnings = [...config.warnings, ...host.policy().unmatched(catalog)];
    const model = redactor.clean(await trying);
    warnings.push(...model.warnings);
    if (reports.length === 0) warnings.push(NO_SERVERS);
    const exitCode = catalog.failures.length > 0 ? 3 : model.exitCode;
    if (options.json) {
      printJson({
        ok: exitCode === 0,
        config: config.path,
        model: model.name,
        endpoint: model.report,
        servers: reports,
        warnings,
        exitCode,
      });
      return exitCode;
    }
    print(`${config.path} is valid. Model: ${model.name}`);
    if (model.line) print(indent(model.line).trimStart());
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
