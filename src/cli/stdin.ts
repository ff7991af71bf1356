// Reads what is piped into the command.
import { fstatSync } from "node:fs";
import { addAbortSignal } from "node:stream";
import { ToolhelmError } from "../core/errors.ts";
import { say } from "./terminal.ts";

const MOST_BYTES = 64 * 2 ** 20;
const PATIENCE_MS = 1500;

export async function readPiped(signal: AbortSignal): Promise<string> {
  const stat = fstatSync(0);
  // A terminal, or /dev/null.
  if (stat.isCharacterDevice()) return "";
  const giveUp = new AbortController();
  // A shell's pipe is waited for. ssh and other programs often leave a socket open with nothing to send.
  const timer = setTimeout(() => {
    if (stat.isSocket()) giveUp.abort();
    say(
      `${stat.isSocket() ? "Nothing came on stdin, so there is no input" : "Waiting for piped input"}. If there is none, add </dev/null.`,
      "dim",
    );
  }, PATIENCE_MS);
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of addAbortSignal(AbortSignal.any([signal, giveUp.signal]), process.stdin)) {
      clearTimeout(timer);
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > MOST_BYTES)
        throw new ToolhelmError("usage", "Piped input is over 64 MB. Let a tool read the file instead.");
    }
  } catch (error) {
    signal.throwIfAborted();
    if (!giveUp.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  if (text.includes("\0"))
    throw new ToolhelmError("usage", "Piped input must be UTF-8 text. Let a tool read the file instead.");
  return text;
}
