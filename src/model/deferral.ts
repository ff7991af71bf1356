// Deferred tools for an endpoint that would put them all in the prompt: each is sent once it is called for.
import type { ContentBlockParam, ToolUnion } from "@anthropic-ai/sdk/resources/messages";
import { blocksOf, type Message } from "../core/blocks.ts";
import { isDeferred, nameOf } from "../core/history.ts";
import { REPORT_FAILURE } from "../core/undone.ts";
import { folding } from "./folding.ts";
import type { Prompt } from "./model.ts";

/** `onDemand` names the host's tools that are of no use until a text points to them, or a call fails. */
export function deferring(onDemand: string[]) {
  const scan = folding(
    () => ({ messages: [] as Message[], named: new Set<string>() }),
    ({ messages, named }, message) => {
      for (const block of blocksOf(message)) {
        if (block.type === "tool_reference") named.add(block.tool_name);
        if (block.type === "tool_use") named.add(block.name);
        if (block.type === "text")
          for (const name of onDemand) if (block.text.includes(name)) named.add(name);
      }
      if (message.content.some((block) => block.type === "tool_result" && block.is_error))
        named.add(REPORT_FAILURE);
      messages.push({ ...message, content: message.content.map(withoutReferences) });
    },
  );

  /** `lean` holds those back too, since a small model tries them whether or not they can help. */
  return (prompt: Prompt, lean: boolean): Prompt => {
    const { messages, named } = scan(prompt.messages);
    const waits = (tool: ToolUnion) =>
      isDeferred(tool) || (lean && onDemand.includes(nameOf(tool)) && !prompt.system.includes(nameOf(tool)));
    // In the order of loading, so that the server's cache holds up to the newest.
    const order = [...named];
    const place = (tool: ToolUnion) => (waits(tool) ? order.indexOf(nameOf(tool)) : -1);
    const tools = prompt.tools
      .filter((tool) => named.has(nameOf(tool)) || !waits(tool))
      .sort((a, b) => place(a) - place(b))
      .map((tool) => {
        if (!isDeferred(tool)) return tool;
        const { defer_loading, ...loaded } = tool;
        return loaded;
      });
    return { ...prompt, tools, messages };
  };
}

function withoutReferences(block: ContentBlockParam): ContentBlockParam {
  if (block.type !== "tool_result" || !Array.isArray(block.content)) return block;
  const names = block.content.flatMap((inner) => (inner.type === "tool_reference" ? inner.tool_name : []));
  if (names.length === 0) return block;
  return { ...block, content: [{ type: "text", text: `Loaded and ready to call: ${names.join(", ")}` }] };
}
