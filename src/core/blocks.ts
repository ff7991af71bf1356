// Messages, and the content blocks that they are made of.
import type { ContentBlockParam, ToolResultBlockParam } from "@anthropic-ai/sdk/resources/messages";

export interface Message {
  role: "user" | "assistant";
  content: ContentBlockParam[];
}

export function hostNote(text: string): string {
  return `[toolhelm] ${text}`;
}

export function isThinking(block: { type: string }): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

export function isBlank(block: { type: string; text?: string }): boolean {
  return block.type === "text" && !block.text?.trim();
}

export function isMedia<Block extends { type: string }>(
  block: Block,
): block is Extract<Block, { type: "image" | "document" }> {
  return block.type === "image" || block.type === "document";
}

export function textOf(blocks: readonly { type: string; text?: string }[], separator = "\n"): string {
  return blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join(separator);
}

/** A message's blocks, with each tool result opened up. */
export function blocksOf(message: Message) {
  return message.content.flatMap((block): (ContentBlockParam | InResult)[] =>
    block.type === "tool_result" && Array.isArray(block.content) ? block.content : [block],
  );
}

type InResult = Exclude<ToolResultBlockParam["content"], string | undefined>[number];

/** A reply's text. Neighbouring blocks are one passage, since citations split sentences. */
export function passagesOf(content: ContentBlockParam[]): string[] {
  const passages = [""];
  for (const block of content) passages.push(block.type === "text" ? passages.pop() + block.text : "");
  return passages.filter((passage) => passage.trim());
}
