// The edits to history that are made after the API has refused it as it stands.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { hostNote, isBlank, isMedia, isThinking, type Message } from "./blocks.ts";
import type { Repair } from "./facts.ts";

/** What follows the last reply. No thinking is bound to it yet, so it can still change. */
export function unsent(messages: Message[]): Message[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
}

/** The blocks that the API names, as in `messages.2.content.0.content.1`. */
export function blocksAt(messages: Message[], paths: string[]): { type: string }[] {
  return paths.flatMap((path) => {
    const [at = -1, outer = -1, inner] = String(path).match(/\d+/g)?.map(Number) ?? [];
    const block = messages[at]?.content[outer];
    const nested = inner !== undefined && block?.type === "tool_result" && Array.isArray(block.content);
    return (nested ? (block.content as { type: string }[])[inner] : block) ?? [];
  });
}

export function repaired(messages: Message[], { drop, name, paths }: Repair): Message[] {
  const edit = (some: Message[], change: (content: ContentBlockParam[]) => ContentBlockParam[]) =>
    messages.map((message) =>
      some.includes(message) ? { ...message, content: change(message.content) } : message,
    );
  switch (drop) {
    case "thinking":
      return edit(messages, (content) => content.filter((block) => !isThinking(block)));
    case "blanks":
      return edit(messages, withoutBlanks);
    case "media": {
      const named = paths && blocksAt(messages, paths);
      const goes = (block: { type: string }) => isMedia(block) && (named?.includes(block) ?? true);
      return edit(named ? messages : unsent(messages), (content) =>
        content.map((it) => withoutMedia(it, goes)),
      );
    }
    case "tool":
      return edit(unsent(messages), (content) => content.map((block) => withoutTool(block, name)));
    case "parameter":
      return messages;
  }
}

const gap = (words: string) => ({ type: "text" as const, text: hostNote(words) });

function withoutBlanks(blocks: ContentBlockParam[]): ContentBlockParam[] {
  const content = blocks.filter((block) => !isBlank(block));
  // The API takes no message that ends in thinking.
  return content.slice(0, content.findLastIndex((block) => !isThinking(block)) + 1);
}

function withoutMedia(
  block: ContentBlockParam,
  goes: (block: { type: string }) => boolean,
): ContentBlockParam {
  const note = gap("An image or document is left out: the API could not read it.");
  if (block.type !== "tool_result" || !Array.isArray(block.content)) return goes(block) ? note : block;
  return { ...block, content: block.content.map((inner) => (goes(inner) ? note : inner)) };
}

function withoutTool(block: ContentBlockParam, name: string | undefined): ContentBlockParam {
  if (block.type !== "tool_result" || !Array.isArray(block.content)) return block;
  const rest = block.content.filter((inner) => inner.type !== "tool_reference" || inner.tool_name !== name);
  return {
    ...block,
    content: rest.length > 0 ? rest : [gap(`${name} cannot be used: the API refused its definition.`)],
  };
}
