// Checks across messages: their order, and that calls and results pair up.
import { isThinking } from "./content.ts";
import { refuse } from "./refusal.ts";

function checkPlace({ role, parts, path }, before, after, traits) {
  if (parts.length === 0 && role === "user") refuse(`${path}: user messages must have non-empty content`);
  if (parts.length === 0 && role === "assistant" && after) {
    refuse(
      `${path}: all messages must have non-empty content except for the optional final assistant message`,
    );
  }
  if (role === "assistant" && parts.length > 0 && isThinking(parts.at(-1))) {
    refuse(`${path}: The final block in an assistant message cannot be \`thinking\`.`);
  }
  if (role !== "system") return;
  if (!traits.systemRole) refuse(`${path}: role 'system' is not supported on this model`);
  if (!before || before.role === "assistant" || after?.role === "user") {
    refuse(`${path}: a system message must follow a user message and not precede one`);
  }
}

/** Consecutive messages of one role count as one turn, so the state here outlives a message. */
function checkPairing(messages) {
  const seen = new Set();
  const waiting = new Set();
  let asked = [];
  let serverCall: string | undefined;
  const settle = (path) => {
    if (waiting.size === 0) return;
    refuse(
      `${path}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...waiting].join(", ")}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`,
    );
  };
  for (const [i, { role, parts, path }] of messages.entries()) {
    if (role === "assistant" && messages[i - 1]?.role !== role) {
      settle(path);
      asked = [];
    }
    for (const { type, block, path } of parts) {
      if (role === "assistant") {
        if (type === "server_tool_use") serverCall = block.id;
        else if (type === "text" || block.tool_use_id) serverCall = undefined;
        if (type !== "tool_use") continue;
        if (seen.has(block.id)) refuse(`${path}: \`tool_use\` ids must be unique`);
        seen.add(block.id);
        waiting.add(block.id);
        asked.push(block.id);
      } else if (type !== "tool_result") {
        settle(path);
        if (serverCall) refuse(`${path}: only \`tool_result\` blocks may follow while ${serverCall} is open`);
      } else if (!waiting.delete(block.tool_use_id)) {
        refuse(
          asked.includes(block.tool_use_id)
            ? `${path}: each tool_use must have a single result. Found multiple for ${block.tool_use_id}`
            : `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}`,
        );
      }
    }
  }
  settle(messages.at(-1).path);
}

export function checkConversation(messages, traits) {
  for (const [i, message] of messages.entries())
    checkPlace(message, messages[i - 1], messages[i + 1], traits);
  checkPairing(messages);
}

/** A request may end with the assistant only to go on with a paused turn, or as an old model's prefill. */
export function checkEnding({ role, parts }, traits, paused) {
  if (role !== "assistant" || paused || parts.some(({ type }) => type === "server_tool_use")) return;
  if (!traits.prefill) {
    refuse(
      "This model does not support assistant message prefill. The conversation must end with a user message.",
    );
  }
  if (/\s$/.test(parts.at(-1)?.block.text ?? "")) {
    refuse("messages: final assistant content cannot end with trailing whitespace");
  }
}
