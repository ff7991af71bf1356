// A request's JSON, in pieces. The conversation only grows, so each message is serialized once.
import type { MessageCreateParams } from "@anthropic-ai/sdk/resources/messages";

interface Written {
  bytes: Buffer;
  length: number;
  count: number;
}

const conversations = new WeakMap<object, Written>();
const toolLists = new WeakMap<object, Buffer>();
/** Runs of one config send the same tools, and so can share one copy. */
let latestTools: Buffer | undefined;

export function bodyOf({ tools, messages, ...rest }: MessageCreateParams): Buffer[] {
  const end = Buffer.from(`],${JSON.stringify(rest).slice(1)}`);
  return [tools ? toolsPart(tools) : Buffer.from('{"messages":['), messagesPart(messages), end];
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

/** A list of messages is only ever pushed to; any other change makes a new list. */
function messagesPart(messages: object[]): Buffer {
  const written = conversations.get(messages) ?? { bytes: Buffer.alloc(0), length: 0, count: 0 };
  conversations.set(messages, written);
  for (const message of messages.slice(written.count)) {
    const json = `${written.count++ > 0 ? "," : ""}${JSON.stringify(message)}`;
    const needed = written.length + Buffer.byteLength(json);
    if (needed > written.bytes.length) written.bytes = Buffer.concat([written.bytes], 2 * needed);
    written.length += written.bytes.write(json, written.length);
  }
  return written.bytes.subarray(0, written.length);
}
