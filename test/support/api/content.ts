// Checks on one message's blocks, each reduced to what pairing, signatures and the cache need of it.
import { bytesOf, digest } from "./digest.ts";
import { readImage, readPdf } from "./media.ts";
import { checkFields, checkOneOf, refuse } from "./refusal.ts";

const MARKABLE = { type: "string", cache_control: "dictionary?" };
const CALL = { ...MARKABLE, id: "string", name: "string", input: "dictionary", caller: "dictionary?" };
const SERVER_RESULT = { ...MARKABLE, tool_use_id: "string", content: "any", caller: "dictionary?" };
const SERVER_RESULTS =
  "web_search web_fetch code_execution bash_code_execution text_editor_code_execution tool_search"
    .split(" ")
    .map((tool) => `${tool}_tool_result`);
const FIELDS = {
  text: { ...MARKABLE, text: "string", citations: "list?" },
  image: { ...MARKABLE, source: "dictionary", transformations: "any?" },
  document: { ...MARKABLE, source: "dictionary", title: "string?", context: "string?", citations: "any?" },
  search_result: { ...MARKABLE, content: "list", source: "string", title: "string", citations: "any?" },
  thinking: { type: "string", thinking: "string", signature: "string" },
  redacted_thinking: { type: "string", data: "string" },
  tool_use: { ...CALL, toolset_name: "string?" },
  server_tool_use: CALL,
  tool_result: {
    ...MARKABLE,
    tool_use_id: "string",
    content: "string|list?",
    is_error: "boolean?",
    status: "string?",
    toolset_name: "string?",
  },
  tool_reference: { ...MARKABLE, tool_name: "string" },
  tool_addition: { ...MARKABLE, tool: "dictionary" },
  tool_removal: { ...MARKABLE, tool: "dictionary" },
  ...Object.fromEntries(SERVER_RESULTS.map((type) => [type, SERVER_RESULT])),
};
const ALLOWED_IN = {
  user: ["text", "image", "document", "search_result", "tool_result"],
  assistant: ["text", "thinking", "redacted_thinking", "tool_use", "server_tool_use", ...SERVER_RESULTS],
  system: ["text", "tool_addition", "tool_removal"],
  result: ["text", "image", "document", "search_result", "tool_reference"],
};

export const blocksOf = (content) =>
  typeof content === "string" ? (content ? [{ type: "text", text: content }] : []) : (content ?? []);

export const isThinking = ({ type }) => type === "thinking" || type === "redacted_thinking";

function checkResult(block, inner, path) {
  if (block.status != null && block.is_error != null)
    refuse(`${path}: \`status\` and \`is_error\` cannot both be set`);
  if (block.is_error && inner.length === 0)
    refuse(`${path}: content cannot be empty if \`is_error\` is true`);
  if (block.is_error && inner.some(({ type }) => type !== "text")) {
    refuse(`${path}: all content must be type \`text\` if \`is_error\` is true`);
  }
  const references = inner.filter(({ type }) => type === "tool_reference").length;
  if (references > 0 && references < inner.length) {
    refuse(`${path}: Tool definitions/code execution functions cannot be mixed with other content`);
  }
  if (inner.some((item) => item.cache_control)) {
    refuse(`${path}: cache_control may not be specified within \`tool_result.content\``);
  }
}

function checkBlock(block, place, path) {
  checkOneOf(block?.type, ALLOWED_IN[place], `${path}.type`);
  checkFields(block, FIELDS[block.type], `${path}.${block.type}`);
  if (block.type === "text") {
    if (block.text === "") refuse(`${path}: text content blocks must be non-empty`);
    if (!/\S/.test(block.text)) refuse(`${path}: text content blocks must contain non-whitespace text`);
    if (block.citations && place !== "assistant")
      refuse(`${path}.text.citations: Extra inputs are not permitted`);
  }
  const id = block.id ?? block.tool_use_id;
  if (id !== undefined && !/^[a-zA-Z0-9_-]+$/.test(id)) {
    refuse(`${path}.${block.type}.id: String should match pattern '^[a-zA-Z0-9_-]+$'`);
  }
  if (block.type === "tool_result") {
    const inner = blocksOf(block.content);
    for (const [i, item] of inner.entries()) checkBlock(item, "result", `${path}.content.${i}`);
    checkResult(block, inner, path);
  }
}

/** A block as the model sees it: no marker, no field left at its default, one spelling of text. */
function essence({ cache_control: _marker, caller: _caller, ...block }) {
  if (block.type === "tool_result") block.content = blocksOf(block.content).map(essence);
  return Object.fromEntries(Object.entries(block).filter(([, value]) => value != null && value !== false));
}

export const hashBlock = (block, role) => digest([role, essence(block)]);

function weigh(block, path, part) {
  if (block.type === "tool_result") {
    part.bytes += block.tool_use_id.length;
    for (const [i, item] of blocksOf(block.content).entries()) weigh(item, `${path}.content.${i}`, part);
  } else if (block.type === "image") part.media.push(readImage(block, path));
  else if (block.type === "document" && block.source.type === "base64") part.media.push(readPdf(block, path));
  else if (block.type === "tool_reference") part.references.push(block.tool_name);
  else if (block.type === "tool_addition" && block.tool.name) part.references.push(block.tool.name);
  else if (block.content?.tool_references)
    for (const item of block.content.tool_references) weigh(item, path, part);
  else part.bytes += bytesOf(block.text ?? block.thinking ?? essence(block));
}

export function readBlocks(content, role, base) {
  return blocksOf(content).map((block, i) => {
    const path = `${base}.${i}`;
    checkBlock(block, role, path);
    const { type, cache_control: marker } = block;
    const part = {
      type,
      block,
      path,
      marker,
      hash: hashBlock(block, role),
      bytes: 0,
      media: [],
      references: [],
    };
    weigh(block, path, part);
    return part;
  });
}

export function readMessage(message, index) {
  const path = `messages.${index}`;
  const extra = message?.role === "system" && { clear_at: "any?", output_config: "dictionary?" };
  checkFields(message, { role: "string", content: "string|list", ...extra }, path);
  checkOneOf(message.role, ["user", "assistant", "system"], `${path}.role`);
  return { role: message.role, path, parts: readBlocks(message.content, message.role, `${path}.content`) };
}
