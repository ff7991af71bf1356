// search_tools: loads deferred tools by name or by what they do.
import type { NamedTool } from "../../core/facts.ts";
import { realName } from "../../core/text.ts";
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
    const words = byAlias ? realName(byAlias) : query;
    const found = await searchCatalog(catalog, words, most + catalog.tools.length - offered.size);
    const best = found.filter((tool) => offered.has(tool.id)).slice(0, most);
    const hits = loadable(best, context.sizes).map((tool) => ({
      tool,
      name: offered.get(tool.id)?.name ?? "",
    }));
    if (hits.length === 0)
      return { status: "ok", text: "No tool matches. Try other words, or a server's name." };

    const unsent = hits.filter(({ name }) => !history.tools.get(name)?.definition);
    if (unsent.length > 0) {
      const tools = unsent.map(({ name, tool }) => ({ name, definition: definitionOf(name, tool, true) }));
      await context.record({ type: "tools", tools });
    }
    const deferred = hits.filter(
      ({ name }) => "defer_loading" in (history.tools.get(name)?.definition ?? {}),
    );
    if (deferred.length === 0)
      return { status: "ok", text: `Loaded and ready to call: ${hits.map(({ name }) => name).join(", ")}` };
    return {
      status: "ok",
      text: "",
      blocks: deferred.map(({ name }) => ({ type: "tool_reference", tool_name: name })),
    };
  },
};
