// Turns a server's prompt into a user's message.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { bridgeResult } from "../bridge/result.ts";
import { ToolhelmError } from "../core/errors.ts";
import { didYouMean, realName } from "../core/text.ts";
import type { Catalog } from "./catalog.ts";
import type { Pool } from "./pool.ts";
import type { CallOptions } from "./types.ts";

export function promptsOf(catalog: Catalog) {
  return catalog.servers.flatMap(({ server, listing }) =>
    listing.prompts.map((prompt) => ({
      ...prompt,
      server,
      id: realName({ server: server.name, tool: prompt.name }),
    })),
  );
}

/** `id` is `server.name`. */
export async function promptMessage(
  servers: Pool,
  id: string,
  args: Record<string, string>,
  options: CallOptions,
): Promise<ContentBlockParam[]> {
  const prompts = promptsOf(await servers.catalog());
  const prompt = prompts.find((one) => one.id === id);
  if (!prompt) {
    const near = didYouMean(
      id,
      prompts.map((one) => one.id),
    );
    throw new ToolhelmError("usage", `There is no prompt "${id}".${near} \`toolhelm tools\` lists them.`);
  }
  const names = prompt.arguments.map(({ name }) => name);
  const stray = Object.keys(args).find((name) => !names.includes(name));
  if (stray)
    throw new ToolhelmError(
      "usage",
      `The prompt ${id} has no argument "${stray}".${didYouMean(stray, names)}`,
    );
  const missing = prompt.arguments.filter(({ name, required }) => required && !(name in args));
  if (missing.length > 0) {
    throw new ToolhelmError(
      "usage",
      `The prompt ${id} needs ${missing.map(({ name }) => `${name}=…`).join(" ")}`,
    );
  }
  const messages = await servers.server(prompt.server).getPrompt(prompt.name, args, options);
  const blocks: ContentBlockParam[] = [];
  for (const { role, content } of messages) {
    const { text, media } = await bridgeResult({ content: [content] });
    // A server must not put words in the model's mouth, so its assistant turns are quoted.
    blocks.push(
      { type: "text", text: role === "assistant" ? `(An example reply:)\n${text}` : text },
      ...media,
    );
  }
  return blocks;
}
