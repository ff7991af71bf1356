// Which of the servers' tools are in the prompt, and which wait for a search.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import { matchesGlob } from "../../core/text.ts";
import type { Catalog, CatalogTool } from "../../mcp/catalog.ts";
import { jsonBytes } from "../../model/size.ts";
import type { Sizes } from "../sizes.ts";
import type { ToolIndex } from "./tool-index.ts";

export function definitionOf(name: string, tool: CatalogTool, deferred: boolean): Tool {
  return {
    name,
    ...(tool.description.trim() && { description: tool.description }),
    input_schema: tool.inputSchema as Tool.InputSchema,
    ...(deferred && { defer_loading: true }),
  };
}

const bytesOf = (tool: CatalogTool) => jsonBytes(definitionOf(tool.id, tool, false));

export const fitting = (tools: CatalogTool[], tokens: number) => within(tools, tokens * 4, bytesOf);

/** The tools that wait for a search: those of the largest servers, until the rest are small together. */
export function deferredOf(tools: CatalogTool[], sizes: Sizes): Set<CatalogTool> {
  const room = sizes.deferAboveTokens * 4;
  const servers = new Map<string, { tools: CatalogTool[]; bytes: number }>();
  for (const tool of tools) {
    const { name, alwaysLoad } = tool.server;
    if (Array.isArray(alwaysLoad) ? alwaysLoad.some((one) => matchesGlob(one, tool.name)) : alwaysLoad)
      continue;
    const server = servers.get(name) ?? { tools: [], bytes: 0 };
    servers.set(name, server);
    server.tools.push(tool);
    // How far past the room it is makes no difference.
    if (server.bytes <= room) server.bytes += bytesOf(tool);
  }
  const bySize = [...servers.values()].sort((a, b) => a.bytes - b.bytes);
  const fittingIn = (bytes: number) => within(bySize, bytes, (server) => server.bytes);
  // Among many servers any one is seldom needed, so only the very smallest are worth their place.
  const loaded = fittingIn(room).length === bySize.length ? bySize : fittingIn(room / 3);
  const waiting = new Set(bySize.slice(loaded.length).flatMap((server) => server.tools));
  return new Set(tools.filter((tool) => waiting.has(tool)));
}

/** As many of a search's hits as there is room for, and at least the best. */
export function loadable(hits: CatalogTool[], sizes: Sizes): CatalogTool[] {
  return hits.slice(0, Math.max(1, fitting(hits, sizes.searchTokens).length));
}

/** As many of the first items as fit in `room`. */
export function within<T>(items: T[], room: number, sizeOf: (item: T) => number): T[] {
  let used = 0;
  const over = items.findIndex((item) => {
    used += sizeOf(item);
    return used > room;
  });
  return over < 0 ? items : items.slice(0, over);
}

const indexes = new WeakMap<Catalog, Promise<ToolIndex>>();

export async function searchCatalog(
  catalog: Catalog,
  query: string,
  limit: number,
): Promise<{ tool: CatalogTool; clear: boolean }[]> {
  const index =
    indexes.get(catalog) ??
    import("./tool-index.ts").then(({ createIndex }) =>
      createIndex(
        catalog.tools.map((tool) => ({ ...tool, server: tool.server.name, tool: tool.name })),
        new Map(catalog.servers.map(({ server, listing }) => [server.name, listing.instructions ?? ""])),
      ),
    );
  indexes.set(catalog, index);
  return (await index)
    .search(query, limit)
    .map(({ at, clear }) => ({ tool: catalog.tools[at] as CatalogTool, clear }));
}
