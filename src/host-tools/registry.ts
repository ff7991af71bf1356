// The host's own tools, as the model sees them. Every word here is paid for on every turn.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";

const string = { type: "string" };

export const SEARCH_TOOLS: Tool = {
  name: "search_tools",
  description:
    "Load tools that are not loaded yet. Give exact names (comma-separated) or words for what you need.",
  input_schema: {
    type: "object",
    properties: { query: string, limit: { type: "integer" } },
    required: ["query"],
  },
};

export const READ_RESULT: Tool = {
  name: "read_result",
  description:
    "Read a stored result by the id in its preview: a page from offset, or the matches of a regex pattern.",
  input_schema: {
    type: "object",
    properties: { id: string, pattern: string, offset: { type: "integer" } },
    required: ["id"],
  },
};

export const RUN_CODE: Tool = {
  name: "run_code",
  description:
    'Run JavaScript in a sandbox (no files or network) to make many calls or filter large results. `await call("server.tool", args)` and `await readResult(id)` give {text, data} or throw. You see only what you return or log.',
  input_schema: { type: "object", properties: { code: string }, required: ["code"] },
};

/** Where every text must fit the output schema, a summary comes as this call's argument. */
export const SUMMARIZE: Tool = {
  name: "summarize",
  description: "Only for when a [toolhelm] note asks for a summary.",
  input_schema: { type: "object", properties: { summary: string }, required: ["summary"] },
};
