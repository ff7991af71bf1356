// A request's JSON. The conversation only grows, so each message is serialized once.

import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages";
import type { Message } from "../core/blocks.ts";
import { stringifyExact } from "../core/json.ts";
import { folding } from "./folding.ts";

const toolLists = new WeakMap<object, Buffer>();
/** Runs of one config send the same tools, and so can share one copy. */
let latestTools: Buffer | undefined;

/** A buffer that an earlier request is done with. A new one for each turn would pile up until it is collected. */
let spare: WeakRef<Buffer> | undefined;

/** The bytes are `send`'s until it resolves. If it rejects, they may still be going out, and are not used again. */
export async function withBody<T>(
  params: MessageCreateParams,
  send: (body: Buffer) => Promise<T>,
): Promise<T> {
  const { tools, messages, ...rest } = params;
  const written = write(messages as Message[]);
  const parts = [
    tools ? toolsPart(tools) : Buffer.from('{"messages":['),
    written.bytes.subarray(0, written.length),
    Buffer.from(`],${stringifyExact(rest).slice(1)}`),
  ];
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  let buffer = spare?.deref();
  spare = undefined;
  if (!buffer || buffer.length < length) buffer = Buffer.allocUnsafe(Math.ceil(length * 1.25));
  let at = 0;
  for (const part of parts) at += part.copy(buffer, at);
  const answer = await send(buffer.subarray(0, length));
  spare = new WeakRef(buffer);
  return answer;
}

function toolsPart(tools: object): Buffer {
  let bytes = toolLists.get(tools);
  if (!bytes) {
    bytes = Buffer.from(`{"tools":${stringifyExact(tools)},"messages":[`);
    if (latestTools?.equals(bytes)) bytes = latestTools;
    latestTools = bytes;
    toolLists.set(tools, bytes);
  }
  return bytes;
}

const write = folding(
  () => ({ bytes: Buffer.alloc(0), length: 0 }),
  (written, message) => {
    const json = `${written.length > 0 ? "," : ""}${stringifyExact(message)}`;
    const needed = written.length + Buffer.byteLength(json);
    if (needed > written.bytes.length) written.bytes = Buffer.concat([written.bytes], 2 * needed);
    written.length += written.bytes.write(json, written.length);
  },
);
