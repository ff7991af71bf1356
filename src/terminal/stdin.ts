// Reads what is piped into the command.
import { fstatSync } from "node:fs";
import { encodingOf } from "../bridge/decode.ts";
import { ToolhelmError } from "../core/errors.ts";
import { abortable } from "../platform/abort.ts";
import { say } from "./print.ts";

const MOST_BYTES = 64 * 2 ** 20;
const NOTICE_MS = 1500;
const SOCKET_SECONDS = 10;

export async function readPiped({
  signal,
  stdin,
}: {
  signal: AbortSignal;
  stdin?: boolean;
}): Promise<string> {
  if (stdin === false) return "";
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

/** Input is data for a message. Taken for the message itself, it would be obeyed. */
export async function inputFor(message: unknown, options: Parameters<typeof readPiped>[0]): Promise<string> {
  const input = await readPiped(options);
  if (message || !input.trim()) return input;
  throw new ToolhelmError(
    "usage",
    "Input was piped in with no message, so nothing was done. Give a message to attach it to, or add --no-stdin.",
  );
}

/**
 * A shell's pipe is waited for. A program often leaves a socket open with nothing to send, which looks the same
 * as input that is late. To go on could give an answer that ignores its input, so that ends in a refusal.
 */
function collect(isSocket: boolean): Promise<Buffer> {
  const timers: NodeJS.Timeout[] = [];
  return new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const notice = () =>
      size === 0
        ? say("Waiting for piped input. If there is none, add --no-stdin.", "dim")
        : say("Waiting for the end of piped input.", "dim");
    const refuse = (text: string) => reject(new ToolhelmError("usage", text));
    const giveUp = () =>
      size === 0 &&
      refuse(
        `stdin is open, and nothing came in ${SOCKET_SECONDS} seconds, so nothing was done. If there is no input, add --no-stdin or close stdin. If it is slow, send a line break first.`,
      );
    timers.push(setTimeout(notice, NOTICE_MS));
    if (isSocket) timers.push(setTimeout(giveUp, SOCKET_SECONDS * 1000));
    process.stdin.on("error", reject);
    process.stdin.on("end", () => resolve(Buffer.concat(chunks)));
    process.stdin.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MOST_BYTES) chunks.push(chunk);
      else refuse("Piped input is over 64 MB. Let a tool read the file instead.");
    });
  }).finally(() => timers.forEach(clearTimeout));
}
