// Turns whatever a tool returned into text and media that the API accepts.
import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject } from "../core/json.ts";
import { clip } from "../core/text.ts";
import { isTooDeep, parseJson } from "./foreign-json.ts";
import { Attachments, type Media } from "./media.ts";
import { mapOf } from "./subschemas.ts";

export { mediaTokens } from "./media.ts";

/** Stands in for an empty result, which the API refuses. */
export const NO_OUTPUT = "(no output)";
const TOO_DEEP = "[Not shown: JSON that is nested too deeply.]";
const TEXT_TYPES = /^text\/|[/+](json|xml|yaml|x-yaml|x-ndjson|toml|javascript|sql)\s*(;|$)/i;
/** Shorter base64 could turn up in text by chance. */
const MIN_REPEAT_LENGTH = 40;
const MAX_REPEATS_SOUGHT = 50;
const WHOLE_RESULT_LENGTH = 8000;

export interface BridgedResult {
  /** Well formed, and empty only if there is media. */
  text: string;
  media: Media[];
  /** The structured content, untouched. */
  data?: unknown;
  isError: boolean;
}

export async function bridgeResult(raw: unknown): Promise<BridgedResult> {
  const result = isObject(raw) ? raw : { content: raw };
  const { content, structuredContent, isError: flag, _meta, resultType, ...unknownFields } = result;
  const isError = flag === true || flag === "true";
  const tooDeep = isTooDeep(structuredContent);
  const data = tooDeep ? undefined : (structuredContent ?? undefined);
  const blocks = [content ?? []].flat().filter((block) => block !== null);
  const attachments = new Attachments(isError);
  const encoded = new Set<string>();

  async function binary(base64: string, block: JsonObject, kind: string): Promise<string> {
    if (encoded.has(base64)) return "[The same file again.]";
    encoded.add(base64);
    const bytes = Buffer.from(base64.replace(/^data:[^,]{0,200},/, ""), "base64");
    const label = [kind, ...details(block, ["uri", "mimeType"])].join(" ");
    if (!TEXT_TYPES.test(details(block, ["mimeType"]).join()) || bytes.length === 0) {
      return attachments.add(bytes, label);
    }
    return titled(label, new TextDecoder().decode(bytes));
  }

  /** A lone file that a script may parse, or that is stored and may be passed to a tool, is left as it is. */
  function titled(label: string, text: string): string {
    const asItIs = blocks.length === 1 && (text.length > WHOLE_RESULT_LENGTH || /^\s*[[{]/.test(text));
    return asItIs ? text : `[${label}]\n${text}`;
  }

  async function read(block: unknown): Promise<string> {
    if (!isObject(block)) return asText(block);
    const { type = "text", annotations, _meta, ...fields } = block;
    const resource = mapOf(block.resource ?? (block.uri && block));
    if (type === "text" && !block.uri && "text" in block) return asText(block.text ?? "");
    if (type === "resource_link") {
      return `[Link: ${details(block, ["uri", "name", "title", "mimeType", "size", "description"]).join(" | ")}]`;
    }
    if (typeof resource.text === "string") {
      return titled(["resource", ...details(resource, ["uri"])].join(" "), resource.text);
    }
    if (typeof resource.blob === "string") return binary(resource.blob, resource, "resource");
    if (typeof block.data === "string" && (type === "image" || type === "audio" || block.mimeType)) {
      return binary(block.data, block, clip(asText(type), 40));
    }
    return type === "text" && Object.keys(fields).length === 0 ? "" : asText({ type, ...fields });
  }

  const texts: string[] = [];
  for (const block of blocks) texts.push(await read(block));
  const parts = texts.filter(isVisible);
  if (data !== undefined && !isCarried(data, parts, blocks)) parts.push(asText(data));
  if (tooDeep) parts.push(TOO_DEEP);
  // Such as `toolResult`, from the protocol's first version.
  if (content === undefined && Object.keys(unknownFields).length > 0) parts.push(asText(unknownFields));

  let text = parts.join("\n");
  for (const base64 of [...encoded].slice(0, MAX_REPEATS_SOUGHT)) {
    if (base64.length < MIN_REPEAT_LENGTH) continue;
    const inJson = JSON.stringify(base64).slice(1, -1);
    for (const form of new Set([base64, inJson])) text = text.split(form).join("(base64 left out)");
  }
  const media = attachments.blocks;
  if (!isVisible(text)) {
    text = isError ? "The tool failed and gave no reason." : media.length > 0 ? "" : NO_OUTPUT;
  }
  return { text: text.toWellFormed(), media, ...(data === undefined ? {} : { data }), isError };
}

/** Stricter than trim(), as the API's idea of blank is wider than JavaScript's. */
function isVisible(text: string): boolean {
  return /[^\s\p{Cc}]/u.test(text);
}

function details(block: JsonObject, keys: string[]): string[] {
  const values = keys
    .map((key) => block[key])
    .filter((it) => typeof it === "string" || typeof it === "number");
  // A data: address holds a whole file.
  return [...new Set(values.map((it) => clip(String(it), String(it).startsWith("data:") ? 60 : 4000)))];
}

function asText(value: unknown): string {
  if (typeof value === "string") return value;
  return isTooDeep(value) ? TOO_DEEP : (JSON.stringify(value) ?? "");
}

/** Servers repeat structured content as text: whole, inside prose, or without the one key that wraps it. */
function isCarried(data: unknown, texts: string[], blocks: unknown[]): boolean {
  if (blocks.length === 0) return false;
  const values = isObject(data) ? Object.values(data) : [];
  const forms = values.length === 1 ? [data, values[0]] : [data];
  const parsed = texts.map((text) => parseJson(text) ?? text);
  const copies = [...texts, ...parsed, texts, parsed, blocks, ...blocks];
  if (forms.some((form) => copies.some((copy) => isDeepStrictEqual(form, copy)))) return true;
  const quotes = (indent: number) => {
    const json = JSON.stringify(data, null, indent);
    return texts.some((text) => text.includes(json));
  };
  return typeof data === "object" && [0, 2].some(quotes);
}
