// Finds the JSON-RPC messages in a server's stdout, in linear time, whatever else is printed there.

import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import { decodeMarking } from "../../bridge/decode.ts";
import { piecesOf } from "../../platform/lines.ts";
import { parseReply } from "../exact-reply.ts";
import { failedReply, MAX_MESSAGE_BYTES, NoReply, TOO_LARGE } from "../link.ts";
import { toMessage } from "../message.ts";

export interface FrameListener {
  message(message: JSONRPCMessage): void;
  stray(text: string): void;
  /** One line has run so far past the limit that it may never end. */
  flood(): void;
}

const EDGE_BYTES = 1024;
const FLOOD_FACTOR = 4;
// Serializers put the id before the result or after it, so an oversized reply is known by its edges.
const ID_AT_HEAD = /^\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d+)/;
const ID_AT_TAIL = /"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;

export class Framer {
  readonly #listener: FrameListener;
  readonly #limit: number;
  #chunks: Buffer[] = [];
  #size = 0;

  constructor(listener: FrameListener, limit = MAX_MESSAGE_BYTES) {
    this.#listener = listener;
    this.#limit = limit;
  }

  write(chunk: Buffer): void {
    for (const [piece, endsLine] of piecesOf(chunk)) {
      this.#add(piece);
      if (endsLine) this.endLine();
    }
  }

  /** The start of a line that has not ended yet. */
  unfinished(): string {
    return Buffer.concat(this.#chunks, Math.min(this.#size, EDGE_BYTES, this.#limit)).toString();
  }

  endLine(): void {
    const line = decodeMarking(Buffer.concat(this.#chunks));
    const oversized = this.#size > this.#limit;
    this.#chunks = [];
    this.#size = 0;
    if (oversized) this.#refuse(ID_AT_TAIL.exec(line));
    else this.#read(line);
  }

  #add(chunk: Buffer): void {
    const before = this.#size;
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size <= this.#limit) return;
    if (before <= this.#limit) {
      this.#listener.stray(`(a line that ${TOO_LARGE})`);
      this.#refuse(ID_AT_HEAD.exec(this.unfinished()));
    }
    this.#chunks = [Buffer.concat(this.#chunks.slice(-2)).subarray(-EDGE_BYTES)];
    if (this.#size > this.#limit * FLOOD_FACTOR) this.#listener.flood();
  }

  #refuse(id: RegExpExecArray | null): void {
    if (id) this.#listener.message(failedReply(Number(id[1]), new NoReply(`The reply ${TOO_LARGE}.`)));
  }

  #read(line: string): void {
    const whole = parseMessage(line);
    if (whole) {
      this.#listener.message(whole);
      return;
    }
    // Text printed without a newline shares a line with the next message. Only the line's end is sure
    // to be JSON, so objects are taken from there backwards.
    const messages: JSONRPCMessage[] = [];
    let junk = "";
    let rest = line.length;
    for (let end = line.lastIndexOf("}"); end > 0; ) {
      const start = objectStart(line, end);
      if (start < 0) break;
      const message = parseMessage(line.slice(start, end + 1));
      if (message) {
        messages.push(message);
        junk = line.slice(end + 1, rest) + junk;
        rest = start;
      }
      end = line.lastIndexOf("}", start);
    }
    this.#listener.stray(line.slice(0, rest) + junk);
    for (const message of messages.reverse()) this.#listener.message(message);
  }
}

/** Where the object that closes at `end` opens, or -1. */
function objectStart(line: string, end: number): number {
  let depth = 0;
  let quoted = false;
  for (let at = end; at >= 0; at--) {
    const char = line[at];
    if (char === '"') {
      let slashes = 0;
      while (line[at - slashes - 1] === "\\") slashes++;
      if (slashes % 2 === 0) quoted = !quoted;
    } else if (!quoted && char === "}") depth++;
    else if (!quoted && char === "{" && --depth === 0) return at;
  }
  return -1;
}

function parseMessage(text: string): JSONRPCMessage | undefined {
  return text.includes('"jsonrpc"') ? toMessage(parseReply(text)) : undefined;
}
