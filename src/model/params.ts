// Turns a request into the Messages API's parameters.
import type {
  ContentBlockParam,
  MessageCreateParamsStreaming,
  MessageParam,
  TextBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import type { Message } from "../core/blocks.ts";
import type { ModelRequest } from "./model.ts";

const CACHE = { cache_control: { type: "ephemeral" } } as const;

export function paramsOf(request: ModelRequest): MessageCreateParamsStreaming {
  const { model, system, situation, tools, messages, effort, outputSchema, container } = request;
  const common = {
    model,
    max_tokens: request.maxTokens,
    stream: true as const,
    ...(tools.length > 0 && { tools }),
  };
  if (request.plain) {
    return {
      ...common,
      system: `${system}\n\n${situation}`.trim(),
      messages: plainMessages(messages) as MessageParam[],
    };
  }
  const format = outputSchema && { format: { type: "json_schema" as const, schema: outputSchema } };
  // One marker ends the part that runs share, and the top-level one follows the conversation's end.
  const blocks: TextBlockParam[] = [{ type: "text", text: system, ...CACHE }];
  if (situation) blocks.push({ type: "text", text: situation });
  return {
    ...common,
    ...CACHE,
    ...((effort || format) && { output_config: { effort, ...format } }),
    ...(container && { container }),
    system: blocks,
    messages: messages as MessageParam[],
  };
}

const plainLists = new WeakMap<Message[], Message[]>();

/** One list that grows with the conversation, so that its JSON is kept too. */
function plainMessages(messages: Message[]): Message[] {
  const plain = plainLists.get(messages) ?? [];
  plainLists.set(messages, plain);
  for (const message of messages.slice(plain.length))
    plain.push({ ...message, content: message.content.map(spelledOut) });
  return plain;
}

function spelledOut(block: ContentBlockParam): ContentBlockParam {
  if (block.type !== "tool_result" || !block.is_error || !Array.isArray(block.content)) return block;
  const content = block.content.map((inner, i) =>
    i === 0 && inner.type === "text" ? { ...inner, text: `Error: ${inner.text}` } : inner,
  );
  return { type: "tool_result", tool_use_id: block.tool_use_id, content };
}
