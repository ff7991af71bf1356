// A request's JSON. The conversation only grows, so each message is serialized once.
import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages";
import type { Message } from "../core/blocks.ts";
import { folding } from "./folding.ts";

const toolLists = new WeakMap<object, Buffer>();
/** Runs of one config send the same tools, and so can share one copy. */
let latestTools: Buffer | undefined;

export function bodyOf({ tools, messages, ...rest }: MessageCreateParams): Buffer {
  const end = Buffer.from(`],${JSON.stringify(rest).slice(1)}`);
  const { bytes, length } = write(messages as Message[]);
  return Buffer.concat([
    tools ? toolsPart(tools) : Buffer.from('{"messages":['),
    bytes.subarray(0, length),
    end,
  ]);
}

function toolsPart(tools: object): Buffer {
  let bytes = toolLists.get(tools);
  if (!bytes) {
    bytes = Buffer.from(`{"tools":${JSON.stringify(tools)},"messages":[`);
    if (latestTools?.equals(bytes)) bytes = latestTools;
    latestTools = bytes;
    toolLists.set(tools, bytes);
  }
  return bytes;
}

const write = folding(
  () => ({ bytes: Buffer.alloc(0), length: 0 }),
  (written, message) => {
    const json = `${written.length > 0 ? "," : ""}${JSON.stringify(message)}`;
    const needed = written.length + Buffer.byteLength(json);
    if (needed > written.bytes.length) written.bytes = Buffer.concat([written.bytes], 2 * needed);
    written.length += written.bytes.write(json, written.length);
  },
);
