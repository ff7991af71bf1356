// Everything that the servers offer at one moment, in a fixed order.

import { type BridgedTool, bridgeTool } from "../bridge/tool.ts";
import type { ServerConfig } from "../config/types.ts";
import { canonical, rounded } from "../core/json.ts";
import { matchesGlob, realName } from "../core/text.ts";
import { digest } from "../platform/paths.ts";
import type { Listing } from "./types.ts";

const MOST_PROBLEMS = 20;

export interface CatalogTool extends BridgedTool {
  /** `server.tool` */
  id: string;
  server: ServerConfig;
  /** Read-only, on the word of a trusted server. */
  safe: boolean;
  /** Of its description and schema. */
  hash: string;
}

export interface ServerTools {
  server: ServerConfig;
  listing: Listing;
  tools: CatalogTool[];
  /** Tools that are left out, and why. */
  problems: string[];
}

export function bridgeListing(server: ServerConfig, listing: Listing): ServerTools {
  const wanted = (name: string) =>
    (server.includeTools?.some((pattern) => matchesGlob(pattern, name)) ?? true) &&
    !server.excludeTools.some((pattern) => matchesGlob(pattern, name));
  const tools = new Map<string, CatalogTool>();
  const problems = (listing.warnings ?? []).map((text) => `${server.name}: ${text}`);
  for (const [index, raw] of listing.tools.entries()) {
    const tool = bridgeTool(raw);
    if (tool.name !== undefined && !wanted(tool.name)) continue;
    const id = realName({ server: server.name, tool: tool.name ?? `(number ${index + 1})` });
    if ("problem" in tool) problems.push(`The tool ${id} is left out: ${tool.problem}`);
    else if (tools.has(id)) problems.push(`The tool ${id} is listed twice, and only the first is offered.`);
    else {
      // Rounded, as it was when approvals were first stored.
      const hash = digest(canonical(rounded(tool.original)));
      tools.set(id, Object.assign(tool, { id, server, hash, safe: server.trust && tool.readOnly }));
    }
  }
  const more = problems.splice(MOST_PROBLEMS).length;
  if (more > 0) problems.push(`${server.name}: ${more} more tools are left out.`);
  // Sorted, since a server's own order may vary and the prompt cache needs the same bytes.
  return { server, listing, problems, tools: [...tools.values()].sort((a, b) => (a.id < b.id ? -1 : 1)) };
}

export class Catalog {
  readonly servers: ServerTools[];
  readonly tools: CatalogTool[];
  readonly failures: { server: ServerConfig; message: string }[];
  readonly #byServer: Map<string, Map<string, CatalogTool>>;

  constructor(servers: ServerTools[]) {
    this.servers = servers;
    this.tools = servers.flatMap((offer) => offer.tools);
    this.failures = servers.flatMap(({ server, listing }) =>
      listing.failure ? { server, message: listing.failure } : [],
    );
    this.#byServer = new Map(
      servers.map((s) => [s.server.name, new Map(s.tools.map((tool) => [tool.name, tool]))]),
    );
  }

  get({ server, tool }: { server: string; tool: string }): CatalogTool | undefined {
    return this.#byServer.get(server)?.get(tool);
  }

  /** By `server.tool`. Either name may hold dots. */
  named(id: string): CatalogTool | undefined {
    for (const [server, tools] of this.#byServer) {
      const tool = id.startsWith(`${server}.`) && tools.get(id.slice(server.length + 1));
      if (tool) return tool;
    }
    return undefined;
  }

  /** Why no run can go on with these servers, if that is so. */
  get unusable(): string | undefined {
    const required = this.failures
      .filter(({ server }) => server.required)
      .map(({ server }) => `"${server.name}"`);
    if (required.length > 0) return `The required server ${required.join(" and ")} did not start.`;
    return this.failures.length > 0 && this.failures.length === this.servers.length
      ? "No server started."
      : undefined;
  }
}
