// Helpers for writing scripts and for reading what a host sent.
import { randomBytes } from "node:crypto";
import { blocksOf } from "./content.ts";

export const newId = (prefix) => `${prefix}_${randomBytes(12).toString("hex")}`;

export const text = (value) => ({ type: "text", text: value });

/** The stand-in signs it when it is sent. */
export const thinking = (thought = "Let me see.") => ({ type: "thinking", thinking: thought });

export const use = (name, input = {}) => ({ type: "tool_use", id: newId("toolu"), name, input });

export const serverToolUse = (name = "web_search", input = { query: "news" }) => ({
  type: "server_tool_use",
  id: newId("srvtoolu"),
  name,
  input,
});

export const serverToolResult = (call, content = []) => ({
  type: `${call.name}_tool_result`,
  tool_use_id: call.id,
  content,
});

/** The `tool_result` blocks of the last message that has any. */
export function resultsOf(body) {
  const results = (message) => blocksOf(message?.content).filter((block) => block.type === "tool_result");
  return results(body.messages.findLast((message) => results(message).length > 0));
}

/** The text of a result or a message. */
export const textOf = (result) =>
  blocksOf(result.content)
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");
