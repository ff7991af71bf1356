// Reads a text file line by line, in memory that does not grow with it.
import { createReadStream } from "node:fs";
import { messageOf, ToolhelmError } from "../../core/errors.ts";
import { errorCode } from "../../platform/files.ts";

export const LONGEST_ROW = 16 * 2 ** 20;

/** Lines lose their endings. As with `split`, the last is empty if the file ends in one. */
export async function* linesOf(path: string, { strict = true } = {}): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: strict });
  let [rest, count, afterReturn] = ["", 0, false];
  try {
    for await (const chunk of createReadStream(path)) {
      const text = decoder.decode(chunk, { stream: true });
      if (strict && text.includes("\0")) throw notText(path);
      const pieces = (afterReturn ? text.replace(/^\n/, "") : text).split(/\r\n|\r|\n/);
      afterReturn = text.endsWith("\r");
      pieces[0] = rest + pieces[0];
      rest = pieces.pop() ?? "";
      count += pieces.length;
      yield* pieces;
      if (strict && rest.length > LONGEST_ROW) {
        throw new ToolhelmError(
          "usage",
          `${path}, line ${count + 1}: the row is over 16 MB. Put the data in a file that a tool can read.`,
        );
      }
    }
    yield rest + decoder.decode();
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
