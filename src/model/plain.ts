// A prompt in the part of the Messages API that other makers' servers understand. They drop the rest in silence.
import type { ContentBlockParam, Tool, ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import { simpleSchema } from "../bridge/simple-schema.ts";
import { blocksOf, hostNote, isMedia, type Message } from "../core/blocks.ts";
import type { Endpoint } from "./endpoint.ts";
import { folding } from "./folding.ts";
import type { Prompt } from "./model.ts";

const converter = (images: boolean) =>
  folding(
    (): Message[] => [],
    (list, message) => list.push(message.role === "user" ? plainMessage(message, images) : message),
  );
const [withImages, textOnly] = [converter(true), converter(false)];

export function plainPrompt({ system, situation, tools, messages }: Prompt, endpoint: Endpoint) {
  return {
    system: `${system}\n\n${situation}`.trim(),
    tools: tools.map(plainTool),
    messages: (endpoint.images ? withImages : textOnly)(messages),
  };
}

function plainTool(tool: ToolUnion): ToolUnion {
  if (!("input_schema" in tool)) return tool;
  return { ...tool, input_schema: simpleSchema(tool.input_schema) as Tool.InputSchema };
}

/** Servers join texts with nothing between them, and read nothing but text in a result. */
function plainMessage({ role, content }: Message, seesImages: boolean): Message {
  const open = (blocks: ContentBlockParam[]) => blocksOf({ role, content: blocks });
  const words = (blocks: ContentBlockParam[]) =>
    open(blocks)
      .map((block) => {
        if (block.type === "text") return block.text;
        if (!isMedia(block)) return JSON.stringify(block);
        if (block.type === "image" && seesImages) return "[image]";
        const [one, kind] = block.type === "image" ? ["An image", "images"] : ["A document", "PDFs"];
        return hostNote(`${one} is not shown here: this model takes no ${kind}. Do not guess what it holds.`);
      })
      .join("\n");
  const results = content
    .filter((block) => block.type === "tool_result")
    .map(
      (block): ContentBlockParam => ({
        type: "tool_result",
        tool_use_id: block.tool_use_id,
        content: [{ type: "text", text: `${block.is_error ? "Error: " : ""}${words([block])}` }],
      }),
    );
  const text = words(content.filter((block) => block.type !== "tool_result"));
  const images = seesImages ? open(content).filter((block) => block.type === "image") : [];
  return { role, content: [...results, ...(text ? [{ type: "text" as const, text }] : []), ...images] };
}
