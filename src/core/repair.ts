// The edits to history that are made after the API has refused it as it stands.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { hostNote, isMedia, isThinking, type Message } from "./blocks.ts";
import type { FactOf } from "./facts.ts";

/** What follows the last reply. No thinking is bound to it yet, so it can still change. */
export function unsent(messages: Message[]): Message[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
}

export function repaired(messages: Message[], { drop, name }: FactOf<"repair">): Message[] {
  if (drop === "thinking") {
    return messages.map((message) => ({
      ...message,
      content: message.content.filter((block) => !isThinking(block)),
    }));
  }
  const fresh = unsent(messages);
  const mend = (block: ContentBlockParam) =>
    drop === "media" ? withoutMedia(block) : withoutTool(block, name);
  return messages.map((message) =>
    fresh.includes(message) ? { ...message, content: message.content.map(mend) } : message,
  );
}

const gap = (words: string) => ({ type: "text" as const, text: hostNote(words) });

function withoutMedia(block: ContentBlockParam): ContentBlockParam {
  const note = gap("An image or document is left out: the API could not read it.");
  if (block.type !== "tool_result" || !Array.isArray(block.content)) return isMedia(block) ? note : block;
  return { ...block, content: block.content.map((inner) => (isMedia(inner) ? note : inner)) };
}

function withoutTool(block: ContentBlockParam, name: string | undefined): ContentBlockParam {
  if (block.type !== "tool_result" || !Array.isArray(block.content)) return block;
  const rest = block.content.filter((inner) => inner.type !== "tool_reference" || inner.tool_name !== name);
  return {
    ...block,
    content: rest.length > 0 ? rest : [gap(`${name} cannot be used: the API refused its definition.`)],
  };
}
