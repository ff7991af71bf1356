// Picks out of an HTTP body the messages that the SDK's transports would drop or change, so that stdio's leniency holds here too.

import { type JSONRPCMessage, parseJSONRPCMessage } from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { markingDecoder } from "../../bridge/decode.ts";
import { needsExactReading, parseReply } from "../exact-reply.ts";
import { toMessage } from "../message.ts";
import { isUnnamedError } from "../unnamed-errors.ts";

export interface Salvager {
  write(chunk: Uint8Array): void;
  end(): void;
}

/** `events` tells an event stream from a body that is one message. */
export function salvager(events: boolean, deliver: (message: JSONRPCMessage) => void): Salvager {
  const read = (text: string) => {
    const sound = isSound(text);
    const message = sound && !needsExactReading(text) ? undefined : toMessage(parseReply(text));
    // The SDK ignores a second reply, but would act on a request twice.
    if (message && !(sound && "method" in message)) deliver(message);
  };
  const parser = createParser({
    onEvent: ({ event = "message", data }) => event === "message" && read(data),
  });
  const decode = markingDecoder();
  let body = "";
  return {
    write(chunk) {
      const text = decode(chunk);
      if (events) parser.feed(text);
      else body += text;
    },
    end: () => read(body),
  };
}

function isSound(text: string): boolean {
  try {
    return !isUnnamedError(parseJSONRPCMessage(JSON.parse(text)));
  } catch {
    return false;
  }
}
