// Reads what is piped into the command.
import { fstatSync } from "node:fs";
import { encodingOf } from "../bridge/decode.ts";
import { ToolhelmError } from "../core/errors.ts";
import { abortable } from "../platform/abort.ts";
import { say } from "./print.ts";

const MOST_BYTES = 64 * 2 ** 20;
const PATIENCE_MS = 1500;

export async function readPiped(signal: AbortSignal): Promise<string> {
  const stat = fstatSync(0);
  // A terminal, or /dev/null.
  if (stat.isCharacterDevice()) return "";
  const bytes = await abortable(collect(stat.isSocket()), signal);
  const other = encodingOf(bytes);
  if (!other) return new TextDecoder().decode(bytes);
  const convert = other.iconv ? `Pipe it through \`iconv -f ${other.iconv} -t UTF-8\`` : "Convert it";
  throw new ToolhelmError(
    "usage",
    `Piped input must be UTF-8 text, and this looks like ${other.name}. ${convert}, or let a tool read the file.`,
  );
}

/** A shell's pipe is waited for. ssh and other programs often leave a socket open with nothing to send. */
function collect(isSocket: boolean): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let [size, gaveUp] = [0, false];
    const timer = setTimeout(() => {
      gaveUp = isSocket;
      if (gaveUp) resolve(Buffer.alloc(0));
      say(
        `${gaveUp ? "Nothing came on stdin" : "Waiting for piped input"}. If there is none, add </dev/null.`,
        "dim",
      );
    }, PATIENCE_MS);
    process.stdin.on("error", reject);
    process.stdin.on("end", () => {
      clearTimeout(timer);
      resolve(Buffer.concat(chunks));
    });
    process.stdin.on("data", (chunk: Buffer) => {
      clearTimeout(timer);
      // This ends the command: an answer that ignored its input would be a wrong one.
      if (gaveUp)
        throw new ToolhelmError(
          "usage",
          "Input came on stdin after the work had begun without it. Send it at once, or through a pipe or file.",
        );
      size += chunk.length;
      if (size <= MOST_BYTES) chunks.push(chunk);
      else reject(new ToolhelmError("usage", "Piped input is over 64 MB. Let a tool read the file instead."));
    });
  });
}
