// Turns whatever a tool returned into text and media that the API accepts.
import { isObject } from "../core/json.ts";
import { type Media, toMedia } from "./media.ts";
import { listOf, mapOf } from "./subschemas.ts";

export { mediaTokens } from "./media.ts";

export interface BridgedResult {
  text: string;
  media: Media[];
  data?: unknown;
  isError: boolean;
}

export async function bridgeResult(raw: unknown, { plain }: { plain: boolean }): Promise<BridgedResult> {
  const { content, structuredContent: data, isError } = mapOf(raw);
  const texts: string[] = [];
  const media: Media[] = [];
  for (const block of listOf(content).filter(isObject)) {
    if (typeof block.text === "string") texts.push(block.text);
    else if (typeof block.data === "string") {
      const made = isError ? undefined : await toMedia(Buffer.from(block.data, "base64"), plain);
      if (typeof made === "object") media.push(made);
      else texts.push(`[${block.type} not shown]`);
    } else texts.push(JSON.stringify(block));
  }
  let text = texts.filter((it) => it.trim()).join("\n");
  if (!text && data !== undefined) text = JSON.stringify(data);
  if (!text && media.length === 0) text = "(no output)";
  return { text: text.toWellFormed(), media, data, isError: isError === true };
}
