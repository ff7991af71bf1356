// Checks on a request's top-level fields.
import { traitsOf } from "./models.ts";
import { checkFields, checkOneOf, refuse } from "./refusal.ts";

const COUNT = {
  model: "string",
  messages: "list",
  system: "string|list?",
  tools: "list?",
  tool_choice: "dictionary?",
  thinking: "dictionary?",
  output_config: "dictionary?",
  cache_control: "dictionary?",
  speed: "string?",
};
const CREATE = {
  ...COUNT,
  max_tokens: "number",
  stream: "boolean?",
  stop_sequences: "list?",
  metadata: "dictionary?",
  container: "any?",
  diagnostics: "dictionary?",
  inference_geo: "string?",
  service_tier: "string?",
};
const SAMPLING = { temperature: "number?", top_p: "number?", top_k: "number?" };
const BETA = { context_management: "any?", compaction: "any?", fallbacks: "any?", resumption: "any?" };

export function checkParameters(body, headers, counting) {
  const beta = headers["anthropic-beta"];
  const version = headers["anthropic-version"] ?? refuse("anthropic-version: header is required");
  checkFields(
    body,
    { ...(counting ? COUNT : CREATE), ...(beta && BETA), ...(version < "2026-10-21" && SAMPLING) },
    "",
  );
  const traits = traitsOf(body.model);
  const { max_tokens: max, thinking, tool_choice: choice, output_config: output } = body;

  if (!counting && (!Number.isInteger(max) || max < 0)) refuse("max_tokens: Input should be a valid integer");
  if (max > traits.maxOutput) {
    refuse(
      `max_tokens: ${max} > ${traits.maxOutput}, which is the maximum allowed number of output tokens for ${body.model}`,
    );
  }
  if (body.messages.length === 0) refuse("messages: at least one message is required");
  if (body.messages.length > 100_000) refuse("messages: List should have at most 100000 items");
  if (thinking && !traits.thinking.includes(thinking.type)) {
    refuse(`"thinking.type.${thinking.type}" is not supported for this model.`);
  }
  if (thinking?.display === "updates" && !beta?.includes("thinking-display-updates"))
    refuse("thinking.adaptive.display: Input should be 'summarized' or 'omitted'");
  if (
    thinking?.type === "enabled" &&
    !(thinking.budget_tokens >= 1024 && (counting || thinking.budget_tokens < max))
  )
    refuse("thinking.enabled.budget_tokens: it must be at least 1024, and less than max_tokens");
  if (
    thinking?.block_binding &&
    (thinking.type === "disabled" || !beta?.includes("thinking-binding-controls"))
  ) {
    refuse("thinking.block_binding: Extra inputs are not permitted");
  }
  if (choice) {
    checkFields(
      choice,
      { type: "string", name: "string?", disable_parallel_tool_use: "boolean?" },
      "tool_choice",
    );
    checkOneOf(choice.type, ["auto", "none", "any", "tool"], "tool_choice.type");
    if (!traits.forcedChoice && ["any", "tool"].includes(choice.type)) {
      refuse('tool_choice: type "tool" and "any" are not supported for this model.');
    }
  }
  if (output) {
    checkFields(
      output,
      { effort: "string?", format: "dictionary?", ...(beta && { task_budget: "any?" }) },
      "output_config",
    );
    if (output.effort) checkOneOf(output.effort, traits.efforts, "output_config.effort");
    if (output.format)
      checkFields(output.format, { type: "string", schema: "dictionary" }, "output_config.format");
  }
  return traits;
}

/** What local servers lack. Most ignore these silently; refusing them makes the loss visible. */
export function checkPlain(body) {
  const lacks = (what) => refuse(`${what} is not supported by this server`);
  const visit = (part) => {
    for (const key of ["cache_control", "output_config", "defer_loading", "is_error"])
      if (key in part) lacks(key);
    if (["tool_reference", "document"].includes(part.type)) lacks(part.type);
    if (part.role === "system") lacks("role 'system'");
    for (const key of ["system", "tools", "messages", "content"]) {
      if (Array.isArray(part[key])) part[key].forEach(visit);
    }
  };
  visit(body);
}
