// search_tools: loads deferred tools by name or by what they do.
import type { NamedTool } from "../../core/facts.ts";
import { realName } from "../../core/text.ts";
import type { CatalogTool } from "../../mcp/catalog.ts";
import type { HostTool } from "../tool.ts";
import { definitionOf, loadable, searchCatalog } from "./definitions.ts";

const DEFAULT_HITS = 5;
const MOST_HITS = 25;

export const searchTools: HostTool<{ query: string; limit?: number }> = {
  definition: {
    name: "search_tools",
    description:
      "Load tools that are not loaded yet. Give exact names (comma-separated) or words for what you need.",
    input_schema: {
      type: "object",
      properties: { query: { type: "string" }, limit: { type: "integer" } },
      required: ["query"],
    },
  },
  onDemand: true,

  async run({ query, limit }, context) {
    const catalog = await context.catalog();
    if (!catalog) return undefined;
    const { history } = context;
    const offered = new Map<string, NamedTool>();
    for (const named of history.tools.values()) {
      if (named.source && !named.gone && !history.withdrawn.has(named.name))
        offered.set(realName(named.source), named);
    }
    const byAlias = history.tools.get(query.trim())?.source;
    // A list of names loads them all.
    const listed = /^[\w.-]+(, ?[\w.-]+)+$/.test(query.trim()) ? query.split(",").length : 0;
    const most = Math.min(Math.max(1, limit ?? Math.max(listed, DEFAULT_HITS)), MOST_HITS);
    const asked = byAlias ? realName(byAlias) : query;
    const found = await searchCatalog(catalog, asked, most + catalog.tools.length - offered.size);
    const best = found.filter(({ tool }) => offered.has(tool.id)).slice(0, most);
    const wanted = best.filter(({ clear }) => clear || limit !== undefined).map(({ tool }) => tool);
    const nameOf = (tool: CatalogTool) => offered.get(tool.id)?.name ?? "";
    const hits = loadable(wanted, context.sizes).map((tool) => ({ tool, name: nameOf(tool) }));
    // A name costs a twentieth of what its definition does.
    const near = best
      .map(({ tool }) => nameOf(tool))
      .filter((name) => !hits.some((hit) => hit.name === name));
    const nearWords = near.length > 0 ? `Near, and not loaded: ${near.join(", ")}` : "";
    if (hits.length === 0)
      return { status: "ok", text: `No tool fits. Try other words, or a server's name. ${nearWords}`.trim() };

    const unsent = hits.filter(({ name }) => !history.tools.get(name)?.definition);
    if (unsent.length > 0) {
      const tools = unsent.map(({ name, tool }) => ({ name, definition: definitionOf(name, tool, true) }));
      await context.record({ type: "tools", tools });
    }
    const deferred = hits.filter(
      ({ name }) => "defer_loading" in (history.tools.get(name)?.definition ?? {}),
    );
    const ready = hits.filter((hit) => !deferred.includes(hit)).map(({ name }) => name);
    const words = [ready.length > 0 ? `Loaded and ready to call: ${ready.join(", ")}` : "", nearWords];
    const text = words.filter(Boolean).join("\n");
    if (deferred.length === 0) return { status: "ok", text };
    // The API lets no text stand in a result beside a tool reference.
    if (text) await context.record({ type: "note", text: `From search_tools. ${text}` });
    return {
      status: "ok",
      text: "",
      blocks: deferred.map(({ name }) => ({ type: "tool_reference", tool_name: name })),
    };
  },
};
