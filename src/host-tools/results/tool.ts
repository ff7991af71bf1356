// read_result: pages or searches a result that was too large for the prompt.
import { invalid, noResult } from "../../core/outcomes.ts";
import type { HostTool } from "../tool.ts";
import { readStored } from "./read.ts";

export const readResult: HostTool<{ id: string; pattern?: string; offset?: number }> = {
  definition: {
    name: "read_result",
    description:
      "Read a stored result by the id in its preview: a page from offset, or the matches of a regex pattern.",
    input_schema: {
      type: "object",
      properties: { id: { type: "string" }, pattern: { type: "string" }, offset: { type: "integer" } },
      required: ["id"],
    },
  },
  onDemand: true,

  async run({ id, ...where }, { textOf, sizes }) {
    const text = await textOf(id);
    return text === undefined
      ? invalid(noResult(id))
      : {
          status: "ok",
          text: readStored(text, where, sizes.pageBytes),
          own: { mixed: `only a part of the result ${id}` },
        };
  },
};
