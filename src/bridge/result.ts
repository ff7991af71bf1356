// Turns whatever a tool returned into text and media that the API accepts, and keeps the tool's own value beside them.
import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { isContainer, isObject, type JsonObject, stringifyExact } from "../core/json.ts";
import { NO_OUTPUT, type OwnValue, type ResultFile } from "../core/result-value.ts";
import { clip, plural } from "../core/text.ts";
import { encodingOf } from "./decode.ts";
import { brokenText, flawOf, isTooDeep, parseJson } from "./foreign-json.ts";
import { Attachments, type Media } from "./media.ts";
import { mapOf } from "./subschemas.ts";

export { mediaTokens } from "./media.ts";

/** The key in a result's `_meta` under which its reader says what it could not keep of the structured content. */
export const DATA_FLAW = "toolhelm/flaw";
const TOO_DEEP = "[Not shown: JSON that is nested too deeply.]";
const BROKEN = "The result held broken characters or bytes that are not UTF-8. Each is now U+FFFD.";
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
  /** Only where `text` is not all of the result, just as the tool gave it. */
  own?: OwnValue;
  isError: boolean;
}

/** One content block: what the model is shown of it, and the text or file that it is. */
interface Part {
  shown: string;
  text?: string;
  file?: ResultFile;
  /** It is a text file, which has no meaning joined to other text. */
  isDocument?: boolean;
  /** Its text is only our description of a link. */
  isLink?: boolean;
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

  async function binary(base64: string, block: JsonObject, kind: string): Promise<Part> {
    const bytes = Buffer.from(base64.replace(/^data:[^,]{0,200},/, ""), "base64");
    const label = [kind, ...details(block, ["uri", "mimeType"])].join(" ");
    const [type = "application/octet-stream"] = details(block, ["mimeType"]);
    const isText = TEXT_TYPES.test(type);
    const own =
      isText && isUtf8(bytes) ? { text: bytes.toString(), isDocument: true } : { file: { type, bytes } };
    if (encoded.has(base64)) return { ...own, shown: "[The same file again.]" };
    encoded.add(base64);
    if (!isText || bytes.length === 0) return { ...own, shown: await attachments.add(bytes, label) };
    const text = new TextDecoder().decode(bytes);
    if (!own.file) return { ...own, shown: titled(label, text) };
    const warning = `not UTF-8 but ${encodingOf(bytes)?.name}: each \ufffd stands for bytes that cannot be shown`;
    return { ...own, shown: `[${label}, ${warning}]\n${text}` };
  }

  /** A lone file that is JSON, or that is stored and so has a preview for a heading, is left as it is. */
  function titled(label: string, text: string): string {
    const asItIs = blocks.length === 1 && (text.length > WHOLE_RESULT_LENGTH || /^\s*[[{]/.test(text));
    return asItIs ? text : `[${label}]\n${text}`;
  }

  async function read(block: unknown): Promise<Part> {
    if (!isObject(block)) return textPart(block);
    const { type = "text", annotations, _meta, ...fields } = block;
    const resource = mapOf(block.resource ?? (block.uri && block));
    if (type === "text" && !block.uri && "text" in block) return textPart(block.text ?? "");
    if (type === "resource_link") {
      const about = details(block, ["uri", "name", "title", "mimeType", "size", "description"]);
      return { ...textPart(`[Link: ${about.join(" | ")}]`), isLink: true };
    }
    if (typeof resource.text === "string") {
      const shown = titled(["resource", ...details(resource, ["uri"])].join(" "), resource.text);
      return { shown, text: resource.text, isDocument: true };
    }
    if (typeof resource.blob === "string") return binary(resource.blob, resource, "resource");
    if (typeof block.data === "string" && (type === "image" || type === "audio" || block.mimeType)) {
      return binary(block.data, block, clip(textPart(type).shown, 40));
    }
    return textPart(type === "text" && Object.keys(fields).length === 0 ? "" : { type, ...fields });
  }

  const parts: Part[] = [];
  for (const block of blocks) parts.push(await read(block));
  // Such as `toolResult`, from the protocol's first version.
  if (content === undefined && Object.keys(unknownFields).length > 0) parts.push(textPart(unknownFields));
  const shown = parts.map((part) => part.shown).filter(isVisible);
  const texts = parts.flatMap((part) => part.text ?? []);
  const json = data === undefined || isCarried(data, texts, blocks) ? undefined : textPart(data).shown;
  if (json !== undefined) shown.push(json);
  if (tooDeep) shown.push(TOO_DEEP);

  let text = shown.join("\n");
  for (const base64 of [...encoded].slice(0, MAX_REPEATS_SOUGHT)) {
    if (base64.length < MIN_REPEAT_LENGTH) continue;
    const inJson = JSON.stringify(base64).slice(1, -1);
    for (const form of new Set([base64, inJson])) text = text.split(form).join("(base64 left out)");
  }
  const media = attachments.blocks;
  if (!isVisible(text)) {
    text = isError ? "The tool failed and gave no reason." : media.length > 0 ? "" : NO_OUTPUT;
  }

  const lost = tooDeep ? flawOf(structuredContent) : details(mapOf(_meta), [DATA_FLAW])[0];
  const own = ownValue(parts, json, lost && `In its structured content, ${lost}`);
  if (brokenText([texts, data]) !== undefined) own.damage = BROKEN;
  const isWhole = Object.keys(own).length === 1 && own.text === (text === NO_OUTPUT ? "" : text);
  return {
    text: text.toWellFormed(),
    media,
    ...(data === undefined ? {} : { data }),
    ...(!isWhole && { own }),
    isError,
  };
}

/** For a text of the host's own making, which the model is shown as `shown`. */
export function withOwnText(shown: string, text: string): { text: string; own?: OwnValue } {
  if (!text.isWellFormed()) return { text: shown.toWellFormed(), own: { text, damage: BROKEN } };
  return shown === text && text !== NO_OUTPUT ? { text } : { text: shown, own: { text } };
}

/** `json` is the structured content, if the parts do not hold it. */
function ownValue(parts: Part[], json: string | undefined, dataFlaw: string | undefined): OwnValue {
  const texts = parts.flatMap((part) => part.text ?? []);
  const files = parts.flatMap((part) => part.file ?? []);
  const own: OwnValue = dataFlaw ? { dataFlaw } : {};
  if (files.length > 0) own.files = files;
  if (parts.some(({ text, file }) => text === undefined && !file)) return { ...own, damage: TOO_DEEP };
  if (!texts.some(Boolean) && files.length === 0 && (json !== undefined || dataFlaw))
    return dataFlaw ? own : { text: json };
  if (texts.length > 0 || files.length === 0) own.text = texts.join("\n");
  const documents = parts.filter((part) => part.isDocument).length;
  if (json !== undefined) own.mixed = "structured content beside its text";
  else if (documents > 0 && texts.length > 1)
    own.mixed = `${plural(documents, "text file")} among ${texts.length} parts`;
  else if (parts.some((part) => part.isLink)) own.mixed = "a link in place of its content";
  return own;
}

function textPart(value: unknown): Part {
  if (isTooDeep(value)) return { shown: TOO_DEEP };
  const text = typeof value === "string" ? value : (stringifyExact(value) ?? "");
  return { shown: text, text };
}

/** Stricter than trim(), as the API's idea of blank is wider than JavaScript's. */
export function isVisible(text: string): boolean {
  return /[^\s\p{Cc}]/u.test(text);
}

function details(block: JsonObject, keys: string[]): string[] {
  const values = keys
    .map((key) => block[key])
    .filter((it) => typeof it === "string" || typeof it === "number");
  // A data: address holds a whole file.
  return [...new Set(values.map((it) => clip(String(it), String(it).startsWith("data:") ? 60 : 4000)))];
}

/** Servers repeat structured content as text: whole, inside prose, or without the one key that wraps it. */
function isCarried(data: unknown, texts: string[], blocks: unknown[]): boolean {
  if (blocks.length === 0) return false;
  const values = isObject(data) ? Object.values(data) : [];
  const forms = values.length === 1 ? [data, values[0]] : [data];
  const visible = texts.filter(isVisible);
  const parsed = visible.map((text) => parseJson(text) ?? text);
  const copies = [...texts, ...parsed, texts, visible, parsed, blocks, ...blocks];
  if (forms.some((form) => copies.some((copy) => isDeepStrictEqual(form, copy)))) return true;
  const quotes = (indent: number) => {
    const json = stringifyExact(data, indent);
    return texts.some((text) => text.includes(json));
  };
  return isContainer(data) && [0, 2].some(quotes);
}
