// The host's own tools. To add one, list it here.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import { invalid } from "../core/outcomes.ts";
import { REPORT_FAILURE } from "../core/undone.ts";
import { runCode } from "./code/tool.ts";
import { readResult } from "./results/tool.ts";
import { searchTools } from "./search/tool.ts";
import type { HostTool } from "./tool.ts";

/** Where every text must fit the output schema, a summary comes as this call's argument. */
export const SUMMARIZE: Tool = {
  name: "summarize",
  description: "Only for when a [toolhelm] note asks for a summary.",
  input_schema: { type: "object", properties: { summary: { type: "string" } }, required: ["summary"] },
};

export const HOST_TOOLS: HostTool[] = [
  searchTools,
  readResult,
  runCode,
  {
    definition: {
      name: REPORT_FAILURE,
      description: "Call before you answer if you could not do all of the task.",
      input_schema: { type: "object", properties: { reason: { type: "string" } }, required: ["reason"] },
    },
    onDemand: true,
    run: async () => ({ status: "ok", text: "Noted. Now say what is done and what is not." }),
  },
  {
    definition: SUMMARIZE,
    offered: ({ formatted }) => formatted,
    run: async () => invalid("No summary was asked for. Go on with the task."),
  },
];

export function hostToolNamed(name: string): HostTool | undefined {
  return HOST_TOOLS.find(({ definition }) => definition.name === name);
}
