// Ollama's own API, for what its Messages API does not tell: the real window, and a prompt's size.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import { blocksOf, type Message, textOf } from "../core/blocks.ts";
import type { Discovered } from "../core/facts.ts";
import type { ModelRequest } from "./model.ts";
import { plainPrompt } from "./plain.ts";

/** A GET, or with a body a POST, of JSON. It throws the SDK's errors. */
export type FetchJson = <Answer>(path: string, body?: object, signal?: AbortSignal) => Promise<Answer>;

export async function discoverOllama(fetchJson: FetchJson, model: string): Promise<Discovered> {
  const shown = await fetchJson<{ capabilities?: string[]; remote_host?: string }>("/api/show", { model });
  const can = (what: string) => shown.capabilities?.includes(what) ?? true;
  const found: Discovered = { server: "Ollama", abilities: { tools: can("tools"), images: can("vision") } };
  // Ollama's cloud models run elsewhere, and are not free.
  if (shown.remote_host) return found;

  // The window depends on the server's settings and memory, so only a loaded model has one.
  await fetchJson("/api/generate", { model, stream: false });
  const { models } = await fetchJson<{ models: { name: string; context_length?: number }[] }>("/api/ps");
  const short = (name: string) =>
    name.toLowerCase().replace(/^(registry\.ollama\.ai\/)?(library\/)?|:latest$/g, "");
  // A copy of a model is listed under the name that loaded it first.
  const named = models.filter(({ name }) => short(name) === short(model));
  const windows = (named.length > 0 ? named : models).flatMap((one) => one.context_length ?? []);
  return { ...found, local: true, windowTokens: windows.length > 0 ? Math.min(...windows) : undefined };
}

/** Ollama reads the prompt to count it, and keeps that work for the request that follows. */
export async function countOnOllama(
  fetchJson: FetchJson,
  request: ModelRequest,
  signal: AbortSignal,
): Promise<number> {
  const { system, tools, messages } = plainPrompt(request, request.endpoint);
  const body = {
    model: request.endpoint.modelId,
    messages: [{ role: "system", content: system }, ...messages.flatMap(chatMessages)],
    tools: (tools as Tool[]).map(({ name, description, input_schema: parameters }) => ({
      type: "function",
      function: { name, description, parameters },
    })),
    stream: false,
    truncate: false,
    options: { num_predict: 1 },
  };
  return (await fetchJson<{ prompt_eval_count: number }>("/api/chat", body, signal)).prompt_eval_count;
}

/** The same messages that Ollama makes of a Messages request. */
function chatMessages({ role, content }: Message): object[] {
  const results = content.flatMap((block) =>
    block.type === "tool_result"
      ? {
          role: "tool",
          tool_call_id: block.tool_use_id,
          content: textOf(blocksOf({ role, content: [block] })),
        }
      : [],
  );
  if (results.length === content.length) return results;
  const own = {
    role,
    content: textOf(content, ""),
    thinking: content.findLast((block) => block.type === "thinking")?.thinking,
    images: content.flatMap((it) =>
      it.type === "image" && it.source.type === "base64" ? it.source.data : [],
    ),
    tool_calls: content.flatMap((block) =>
      block.type === "tool_use"
        ? { id: block.id, function: { name: block.name, arguments: block.input } }
        : [],
    ),
  };
  return [...results, own];
}
