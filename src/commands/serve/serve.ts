// The `serve` command: the agent or a file of tools, over stdio or HTTP.
import { resolve } from "node:path";
import { ToolhelmError } from "../../core/errors.ts";
import { exitCodeOf } from "../../terminal/exit.ts";
import { isInteractive, say } from "../../terminal/print.ts";
import { serveStdio } from "../../tool-sdk/mcp-server.ts";
import { claimStdout } from "../../tool-sdk/stdio.ts";
import { isTool, type Tool } from "../../tool-sdk/tool.ts";
import { spans } from "../../tracing/active.ts";
import type { AgentFlagOptions } from "../shared/options.ts";
import type { Access, HttpOptions } from "./access.ts";
import type { ServedAgentOptions } from "./agent-tool.ts";

interface ServeOptions extends AgentFlagOptions, ServedAgentOptions, HttpOptions {
  module?: string;
}

/** What a server offers. */
export interface Service {
  name: string;
  tools: Record<string, unknown>;
  instructions?: string;
}

const HTTP_OPTIONS = ["http", "port", "host", "tokenFile", "allowHost", "allowOrigin"] as const;
const AGENT_OPTIONS = [
  ...(["config", "model", "provider", "maxTurns", "maxCost", "timeout", "allow", "deny", "dryRun"] as const),
  ...(["description", "concurrency", "maxDepth", "maxTotalCost"] as const),
];

export async function serve(args: string[], options: ServeOptions): Promise<number> {
  const overHttp = HTTP_OPTIONS.some((name) => options[name] !== undefined);
  // From here on, not even a mistake reported under --json reaches the protocol's pipe.
  if (!overHttp) claimStdout();
  const access = overHttp ? (await import("./access.ts")).accessOf(options) : undefined;
  if (options.module === undefined) await serveAgent(args, options, access);
  else {
    // A rule that was taken and not applied would be worse than a refusal.
    const unused = AGENT_OPTIONS.find((name) => options[name] !== undefined);
    if (unused) {
      const flag = unused.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
      throw new ToolhelmError("usage", `--${flag} is for an agent, and --module runs none. Leave one out.`);
    }
    const { loadModule } = await import("../../tool-sdk/serve-module.ts");
    await offer(await loadModule(resolve(options.module), args), options, access);
  }
  return options.signal.aborted ? exitCodeOf("interrupted") : 0;
}

async function serveAgent(args: string[], options: ServeOptions, access: Access | undefined): Promise<void> {
  if (args.length > 0) {
    const forms = "Name a config with --config, a file of tools with --module, or a port with --port.";
    throw new ToolhelmError("usage", `"${args[0]}" is not an option of serve. ${forms}`);
  }
  const [{ withHost }, { withStore }, { servedAgent }] = await Promise.all([
    import("../shared/host.ts"),
    import("../shared/store.ts"),
    import("./agent-tool.ts"),
  ]);
  await withStore(options, (store) =>
    withHost(
      options,
      async (host) => {
        if (access) host.parts.redactor.add(access.token, "TOOLHELM_SERVE_TOKEN");
        const { service, close } = servedAgent(host, options);
        await offer(service, options, access).finally(close);
      },
      { store },
    ),
  );
}

async function offer(service: Service, options: ServeOptions, access: Access | undefined): Promise<void> {
  const { name, instructions } = service;
  const tools = Object.fromEntries(
    Object.entries(service.tools).flatMap(([key, tool]) =>
      isTool(tool) ? [[key, withSpan(key, tool)]] : [],
    ),
  );
  if (access)
    return (await import("./http.ts")).serveHttp({ name, tools, instructions }, access, options.signal);
  if (isInteractive()) say("Waiting for an MCP host on stdin. To get an address instead, add --http.");
  return serveStdio(name, tools, instructions, options.signal);
}

function withSpan(name: string, tool: Tool): Tool {
  return {
    ...tool,
    run(args, context) {
      const work = async () => tool.run(args, context);
      return spans()?.then(({ inServedCall }) => inServedCall(name, context.meta, work)) ?? work();
    },
  };
}
