// Reads the file that --script names.
import { readFileSync } from "node:fs";
import { encodingOf } from "../../bridge/decode.ts";
import { messageOf, ToolhelmError } from "../../core/errors.ts";

export function readScript(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new ToolhelmError(
      "usage",
      `Cannot read ${path} (${messageOf(error)}). --script takes a JavaScript file.`,
    );
  }
  const other = encodingOf(bytes);
  if (other) throw new ToolhelmError("usage", `${path} looks like ${other.name}. Save it as UTF-8.`);
  return bytes.toString();
}
