// Reads a text file line by line, in memory that does not grow with it.
import { createReadStream } from "node:fs";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { errorCode } from "../../platform/files.ts";
import { LineSplitter } from "../../platform/lines.ts";

export const LONGEST_ROW = 16 * 2 ** 20;

/** Lines lose their endings. As with `split`, the last is empty if the file ends in one. */
export async function* linesOf(path: string, { strict = true } = {}): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: strict });
  const splitter = new LineSplitter();
  let [count, afterReturn] = [0, false];
  try {
    for await (const chunk of createReadStream(path, "latin1")) {
      if (strict && chunk.includes("\0")) throw notText(path);
      const text: string = afterReturn ? chunk.replace(/^\n/, "") : chunk;
      afterReturn = text.endsWith("\r");
      for (const line of splitter.write(Buffer.from(text.replace(/\r\n?/g, "\n"), "latin1"))) {
        count++;
        yield decoder.decode(line);
      }
      if (strict && splitter.heldBytes > LONGEST_ROW) {
        throw new ToolhelmError(
          "usage",
          `${path}, line ${count + 1}: the row is over 16 MB. Put the data in a file that a tool can read.`,
        );
      }
    }
    yield decoder.decode(splitter.takeRest());
  } catch (error) {
    if (error instanceof ToolhelmError) throw error;
    if (errorCode(error) === "ERR_ENCODING_INVALID_ENCODED_DATA") throw notText(path);
    const missing = errorCode(error) === "ENOENT";
    throw new ToolhelmError(
      "usage",
      missing ? `There is no file ${path}.` : `Cannot read ${path} (${messageOf(error)}).`,
    );
  }
}

function notText(path: string): ToolhelmError {
  return new ToolhelmError(
    "usage",
    `${path} is not UTF-8 text, or holds a NUL. Save it again as UTF-8; in a spreadsheet, choose "CSV UTF-8".`,
  );
}
