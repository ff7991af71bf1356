// Finds tools by name or by what they do.
import MiniSearch from "minisearch";
import type { JsonObject } from "../core/json.ts";

export interface SearchableTool {
  server: string;
  tool: string;
  description: string;
  inputSchema: JsonObject;
}

export interface ToolIndex {
  /** Positions in the list that was indexed, best first. */
  search(query: string, limit: number): number[];
}

export function createIndex(tools: SearchableTool[], serverNotes?: Map<string, string>): ToolIndex {
  const index = new MiniSearch({ fields: ["server", "tool", "description", "note"] });
  index.addAll(tools.map((tool, id) => ({ ...tool, id, note: serverNotes?.get(tool.server) })));
  return {
    search(query, limit) {
      const named = tools.flatMap(({ server, tool }, at) =>
        [tool, `${server}.${tool}`, `${server}__${tool}`].includes(query.trim()) ? [at] : [],
      );
      return (named.length > 0 ? named : index.search(query).map((hit) => hit.id)).slice(0, limit);
    },
  };
}
