// Picks out of an HTTP body the messages that the SDK's transports would drop, so that stdio's leniency holds here too.
import { type JSONRPCMessage, parseJSONRPCMessage } from "@modelcontextprotocol/client";
import { createParser } from "eventsource-parser";
import { parseLoosely, toMessage } from "../message.ts";

export interface Salvager {
  write(chunk: Uint8Array): void;
  end(): void;
}

/** `events` tells an event stream from a body that is one message. */
export function salvager(events: boolean, deliver: (message: JSONRPCMessage) => void): Salvager {
  const read = (text: string) => {
    const message = isSound(text) ? undefined : toMessage(parseLoosely(text));
    if (message) deliver(message);
  };
  const parser = createParser({
    onEvent: ({ event = "message", data }) => event === "message" && read(data),
  });
  const decoder = new TextDecoder();
  let body = "";
  return {
    write(chunk) {
      const text = decoder.decode(chunk, { stream: true });
      if (events) parser.feed(text);
      else body += text;
    },
    end: () => read(body),
  };
}

function isSound(text: string): boolean {
  try {
    parseJSONRPCMessage(JSON.parse(text));
    return true;
  } catch {
    return false;
  }
}
