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

const fitting = (tools: CatalogTool[], tokens: number) =>
  within(tools, tokens * 4, (tool) => jsonBytes(definitionOf(tool.id, tool, false)));

/** The tools that wait for a search: none, while all of them together are small. */
export function deferredOf(tools: CatalogTool[], sizes: Sizes): Set<CatalogTool> {
  const loose = tools.filter(({ name, server: { alwaysLoad } }) =>
    Array.isArray(alwaysLoad) ? !alwaysLoad.some((pattern) => matchesGlob(pattern, name)) : !alwaysLoad,
  );
  return new Set(fitting(loose, sizes.deferAboveTokens).length === loose.length ? [] : loose);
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

export async function searchCatalog(catalog: Catalog, query: string, limit: number): Promise<CatalogTool[]> {
  const index =
    indexes.get(catalog) ??
    import("./tool-index.ts").then(({ createIndex }) =>
      createIndex(
        catalog.tools.map((tool) => ({ ...tool, server: tool.server.name, tool: tool.name })),
        new Map(catalog.servers.map(({ server, listing }) => [server.name, listing.instructions ?? ""])),
      ),
    );
  indexes.set(catalog, index);
  return (await index).search(query, limit).flatMap((position) => catalog.tools[position] ?? []);
}
