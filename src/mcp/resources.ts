// Offers a server's resources to the model as two ordinary tools.
import { isObject, type JsonObject } from "../core/json.ts";
import type { Exchange } from "./exchange.ts";
import { METHOD_NOT_FOUND, Rejected } from "./link.ts";

export interface ResourceTool {
  definition: JsonObject & { name: string };
  run(exchange: Exchange, args: JsonObject): Promise<JsonObject>;
}

/** `taken` tells which names the server's own tools have. */
export function resourceTools(taken: (name: string) => boolean): ResourceTool[] {
  const free = (name: string): string => (taken(name) ? free(`mcp_${name}`) : name);
  const annotations = { readOnlyHint: true };
  const cursor = { type: "string", description: "The nextCursor of the page before." };
  return [
    {
      definition: {
        name: free("list_resources"),
        description: "List this server's resources (documents and data) and its URI templates.",
        inputSchema: { type: "object", properties: { cursor } },
        annotations,
      },
      run: list,
    },
    {
      definition: {
        name: free("read_resource"),
        description: "Read one of this server's resources by its URI, or by a URI template filled in.",
        inputSchema: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
        annotations,
      },
      run: read,
    },
  ];
}

const LISTS = { resources: "resources/list", resourceTemplates: "resources/templates/list" };

/** One page of each list. Our cursor holds the server's cursor for each list that has more. */
async function list(exchange: Exchange, { cursor }: JsonObject): Promise<JsonObject> {
  const from = cursor ? new URLSearchParams(String(cursor)) : undefined;
  const wanted = Object.entries(LISTS).filter(([key]) => !from || from.has(key));
  if (wanted.length === 0)
    return text("That cursor is not one that this tool gave. Leave it out to start over.", true);
  const found: JsonObject = {};
  const next = new URLSearchParams();
  for (const [key, method] of wanted) {
    const page = await exchange
      .send(method, from ? { cursor: from.get(key) } : {})
      .catch((error): JsonObject => {
        // Many servers have only one of the two lists.
        if (error instanceof Rejected && error.code === METHOD_NOT_FOUND) return {};
        throw error;
      });
    const items = page[key];
    found[key] = (Array.isArray(items) ? items : [])
      .filter(isObject)
      .map(({ icons, _meta, ...item }) => item);
    if (typeof page.nextCursor === "string") next.set(key, page.nextCursor);
  }
  return text(JSON.stringify({ ...found, nextCursor: String(next) || undefined }), false);
}

async function read(exchange: Exchange, { uri }: JsonObject): Promise<JsonObject> {
  const { contents } = await exchange.complete("resources/read", { uri });
  return {
    content: (Array.isArray(contents) ? contents : []).map((resource) => ({ type: "resource", resource })),
  };
}

function text(words: string, isError: boolean): JsonObject {
  return { content: [{ type: "text", text: words }], ...(isError && { isError }) };
}
