// Reads a request as the API would: every check in turn, then the prompt that it amounts to.
import { layOut } from "./cache.ts";
import { readBlocks, readMessage } from "./content.ts";
import { checkConversation, checkEnding } from "./conversation.ts";
import { link, rememberingMap } from "./digest.ts";
import { checkMedia } from "./media.ts";
import { checkParameters, checkPlain } from "./parameters.ts";
import { refuse } from "./refusal.ts";
import { checkSignatures } from "./signatures.ts";
import { checkFormat, checkToolList, readTool } from "./tools.ts";

function refuseLoneSurrogates(key, value) {
  if (key.isWellFormed() && (typeof value !== "string" || value.isWellFormed())) return value;
  throw new SyntaxError("no low surrogate in string");
}

export function parseBody(bytes, mostBytes = 32 * 2 ** 20) {
  if (bytes.length > mostBytes)
    refuse("Request exceeds the maximum allowed number of bytes.", { status: 413 });
  const source = bytes.toString();
  try {
    // A lone surrogate can only arrive escaped, and a reviver is slow.
    return JSON.parse(source, /\\u[dD][89a-fA-F]/.test(source) ? refuseLoneSurrogates : undefined);
  } catch (error) {
    refuse(`The request body is not valid JSON: ${error.message}`);
  }
}

/** A deferred definition enters the prompt where it is first referenced. */
function expandReferences(messages, tools) {
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  const loaded = new Set();
  const parts = [];
  for (const message of messages) {
    for (const part of message.parts) {
      const expanded = part.references.length > 0 ? { ...part } : part;
      for (const name of part.references) {
        const tool =
          byName.get(name) ??
          refuse(`Tool reference '${name}' not found in available tools`, {
            errorCode: "tool_reference_unresolved",
          });
        if (!tool.deferred || loaded.has(name)) continue;
        loaded.add(name);
        expanded.hash = link(expanded.hash, tool.hash);
        expanded.bytes += tool.bytes;
      }
      parts.push(expanded);
    }
  }
  return parts;
}

/** `paused` holds the prefixes of the replies that ended in `pause_turn`. */
export function createReader({ plain, bytesPerToken, anyKeyword }, paused) {
  const readTools = rememberingMap((tool, index) => readTool(tool, index, anyKeyword));
  const readMessages = rememberingMap(readMessage);
  return (body, headers, counting) => {
    const traits = checkParameters(body, headers, counting);
    const tools = readTools(body.tools ?? []);
    checkToolList(tools);
    const system = readBlocks(body.system, "system", "system");
    const messages = readMessages(body.messages);
    if (plain) checkPlain(body);
    if (body.output_config?.format) checkFormat(body.output_config.format.schema);
    checkConversation(messages, traits);

    const parts = expandReferences(messages, tools);
    const media = parts.filter((part) => part.media.length > 0).flatMap((part) => part.media);
    checkMedia(media, traits);
    const prompt = { tools: tools.filter((tool) => !tool.deferred), system, parts, media };
    const binding = checkSignatures(body, prompt);
    checkEnding(messages.at(-1), traits, paused.has(binding.prefix));
    return { traits, binding, layout: layOut(body, prompt, bytesPerToken) };
  };
}
