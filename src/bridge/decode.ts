// Reads bytes as text, so that those that are not UTF-8 never pass for it.
import { isUtf8 } from "node:buffer";

/**
 * Bytes that are not UTF-8 become half characters, which are noticed and named further on, where U+FFFD would
 * pass for text. A byte-order mark is kept.
 */
export function decodeMarking(bytes: Buffer): string {
  const text = bytes.toString();
  return isUtf8(bytes) ? text : marked(text);
}

/** The same for a stream, whose byte-order mark is dropped. */
export function markingDecoder(): (chunk: Uint8Array) => string {
  const [loose, strict] = [new TextDecoder(), new TextDecoder("utf-8", { fatal: true })];
  let broken = false;
  return (chunk) => {
    const text = loose.decode(chunk, { stream: true });
    try {
      if (!broken) strict.decode(chunk, { stream: true });
    } catch {
      broken = true;
    }
    return broken ? marked(text) : text;
  };
}

const marked = (text: string) => text.replaceAll("\ufffd", "\udfff");

/** The likely encoding of bytes that are not UTF-8 text, in words and as iconv names it. */
export function encodingOf(bytes: Buffer): { name: string; iconv?: string } | undefined {
  if (["fffe", "feff"].includes(bytes.toString("hex", 0, 2))) return { name: "UTF-16", iconv: "UTF-16" };
  if (bytes.includes(0)) return { name: "binary data, or UTF-16 with no byte-order mark" };
  return isUtf8(bytes) ? undefined : { name: "Latin-1 or another legacy encoding", iconv: "WINDOWS-1252" };
}
