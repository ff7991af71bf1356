// From a tool to its MCP listing, and from what it returns to an MCP result.
import type { CallToolResult, ContentBlock, Tool as Listing } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import { ToolhelmError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { isMedia, type Media, type Tool, WithMeta } from "./tool.ts";

export function toListing(name: string, tool: Tool): Listing {
  const input = tool.input ? toJsonSchema(name, tool.input, "input") : { type: "object", properties: {} };
  if (input.type !== "object") {
    throw new ToolhelmError("usage", `The input of the tool "${name}" must be a z.object({ ... }).`);
  }
  const listing = { name, description: tool.description, inputSchema: input } as Listing;
  if (tool.readOnly) listing.annotations = { readOnlyHint: true };
  if (tool.output) {
    const output = toJsonSchema(name, tool.output, "output");
    const whole =
      output.type === "object" ? output : toJsonSchema(name, z.object({ result: tool.output }), "output");
    listing.outputSchema = whole as Listing["outputSchema"];
  }
  return listing;
}

function toJsonSchema(name: string, schema: z.ZodType, io: "input" | "output") {
  if (!("_zod" in Object(schema))) {
    const fix = 'Build it with z.object({ ... }), taking z from "toolhelm/server".';
    throw new ToolhelmError("usage", `The ${io} of the tool "${name}" is not a zod 4 schema. ${fix}`);
  }
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io,
    unrepresentable: "any",
    // zod bounds every integer by the safe range, which costs tokens and tells the model nothing.
    override({ jsonSchema }) {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    },
  });
  return json;
}

/** Structured content must be an object, so any other value goes under `result`. */
export async function toResult(tool: Tool, returned: unknown): Promise<CallToolResult> {
  if (tool.output) {
    const checked = await tool.output.safeParseAsync(returned);
    if (!checked.success) {
      throw new Error(
        `The tool ran, but its result breaks its output schema:\n${z.prettifyError(checked.error)}`,
      );
    }
    const { content, json } = asJson(checked.data);
    const bare = toJsonSchema("", tool.output, "output").type === "object";
    return { content, structuredContent: bare && isObject(json) ? json : { result: json } };
  }
  if (returned instanceof WithMeta) return { content: [toBlock(returned.content)], _meta: returned.meta };
  if (returned === undefined) return { content: [toBlock("Done.")] };
  if (typeof returned === "string" || isMedia(returned)) return { content: [toBlock(returned)] };
  if (Array.isArray(returned) && returned.some(isMedia)) return { content: returned.map(toBlock) };
  const { content, json } = asJson(returned);
  return { content, structuredContent: isObject(json) ? json : { result: json } };
}

function asJson(value: unknown): { content: ContentBlock[]; json: unknown } {
  const text = stringify(value);
  return { content: [toBlock(typeof value === "string" ? value : text)], json: JSON.parse(text) };
}

/** JSON.stringify alone would throw on a bigint, and empty a Map or a Set without a word. */
function stringify(value: unknown): string {
  const plain = (_key: string, item: unknown) => {
    if (typeof item === "bigint") return String(item);
    if (typeof item === "number" && !Number.isFinite(item)) return String(item);
    if (item instanceof Map) return Object.fromEntries(item);
    return item instanceof Set ? [...item] : item;
  };
  return JSON.stringify(value, plain) ?? "null";
}

function toBlock(part: unknown): ContentBlock {
  if (isMedia(part)) return mediaBlock(part);
  return { type: "text", text: typeof part === "string" ? part : stringify(part) };
}

function mediaBlock({ bytes, mimeType, uri }: Media): ContentBlock {
  const data = Buffer.from(bytes).toString("base64");
  if (mimeType.startsWith("image/")) return { type: "image", data, mimeType };
  if (mimeType.startsWith("audio/")) return { type: "audio", data, mimeType };
  return { type: "resource", resource: { uri, mimeType, blob: data } };
}
