// The two pipes of a stdio server: whole lines in, and nothing but the protocol out.

import { Transform, Writable } from "node:stream";
import { LineSplitter } from "../platform/lines.ts";
import { withMarkedNumbers } from "./numbers.ts";

const NEWLINE = Buffer.from("\n");
const MAX_MESSAGE_BYTES = 256 * 1024 * 1024;

let protocol: Writable | undefined;

/** Sends whatever else is printed to stderr from now on, and gives the only way to the real stdout. */
export function claimStdout(): Writable {
  if (!protocol) {
    const write = process.stdout.write.bind(process.stdout);
    process.stdout.write = process.stderr.write.bind(process.stderr);
    protocol = new Writable({ write: (chunk, _encoding, done) => write(chunk, () => done()) });
    // The SDK adds a drain listener for each answer that is waiting its turn.
    protocol.setMaxListeners(0);
  }
  return protocol;
}

/** Passes on one line at a time. Given pieces, the SDK's reader copies all it holds for each one. */
export function wholeLines(): Transform {
  const splitter = new LineSplitter();
  return new Transform({
    readableObjectMode: true,
    transform(chunk: Buffer, _encoding, done) {
      for (const line of splitter.write(chunk)) this.push(Buffer.concat([withMarkedNumbers(line), NEWLINE]));
      done(
        splitter.heldBytes > MAX_MESSAGE_BYTES ? new Error("A message is over the limit of 256 MB.") : null,
      );
    },
  });
}
