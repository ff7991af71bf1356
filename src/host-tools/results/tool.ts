// read_result: pages or searches a result that was too large for the prompt.
import { invalid, noResult } from "../../core/outcomes.ts";
import type { HostTool } from "../tool.ts";
import { readStored } from "./read.ts";

export const readResult: HostTool<{ id: string; pattern?: string; offset?: number; length?: number }> = {
  definition: {
    name: "read_result",
    description:
      "Read a stored result by the id in its preview: length characters from offset, or the matches of a regex pattern.",
    input_schema: {
      type: "object",
      properties: {
        id: { type: "string" },
        pattern: { type: "string" },
        offset: { type: "integer" },
        length: { type: "integer" },
      },
      required: ["id"],
    },
  },
  onDemand: true,

  async run({ id, length, ...where }, { textOf, sizes }) {
    const text = await textOf(id);
    return text === undefined
      ? invalid(noResult(id))
      : {
          status: "ok",
          text:
            length && length > 0
              ? readStored(text, { ...where, length }, sizes.readBytes)
              : readStored(text, where, sizes.pageBytes),
          sized: true,
          own: { mixed: `only a part of the result ${id}` },
        };
  },
};
