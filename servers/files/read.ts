// The read tool.
import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { extname } from "node:path";
import { pathToFileURL } from "node:url";
import { media, z } from "toolhelm/server";
import { withNote } from "../../src/tool-sdk/tool.ts";
import { blocksOf, MAX_BYTES, opener, requireText } from "./open.ts";
import { Reach } from "./reach.ts";
import { readable } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";

const MEDIA_TYPES: Record<string, string> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".gif": "image/gif",
  ".webp": "image/webp",
  ".pdf": "application/pdf",
};

export const read = fileTool({
  description:
    "Read a text file, image or PDF. For part of a text, give offset (first line, from 1) and limit (lines).",
  input: z.object({ path: z.string(), offset: z.int().min(0).optional(), limit: z.int().min(1).optional() }),
  readOnly: true,
  async run({ path, offset, limit }, context) {
    const { signal } = context;
    const [reach, seen] = [new Reach(context), new Seen(context)];
    const real = reach.requireContent(readable(path));
    seen.requirePresent(real);
    const mimeType = MEDIA_TYPES[extname(real).toLowerCase()];
    const shownOf = async (bytes: Buffer) => (reach.opens(real) ? bytes : maskedBytes(bytes));
    return opener(signal, reach)(real, async (file, size) => {
      const inPart = !mimeType && (offset || limit);
      // No more than a part of such a file can ever be read.
      if (size > MAX_BYTES) await seen.note(real);
      if (inPart) {
        const { withWholeKeys } = await import("./secrets.ts");
        const noteAll = await seen.notePart(real);
        const lines = await readLines(withWholeKeys(blocksOf(file, signal)), shownOf, offset || 1, limit);
        if (lines.isAll) noteAll();
        return withNote(toText(lines.bytes, real), lines.which);
      }
      if (size > MAX_BYTES) {
        const fix = mimeType ? "" : " Read a part with offset and limit, or use search.";
        throw new Error(`${path} has ${size} bytes, over the limit of 32 MB.${fix}`);
      }
      const bytes = readFileSync(file);
      await seen.note(real, bytes);
      if (!mimeType) requireText(bytes);
      const shown = bytes.includes(0) ? bytes : await shownOf(bytes);
      // Text with a secret in it is masked, whatever its name says that it is.
      if (mimeType && size > 0 && shown.equals(bytes))
        return media(bytes, mimeType, pathToFileURL(real).href);
      return toText(shown, real);
    });
  },
});

async function maskedBytes(bytes: Buffer): Promise<Buffer> {
  const { masked } = await import("./secrets.ts");
  const encoding = isUtf8(bytes) ? "utf8" : "latin1";
  return Buffer.from(masked(bytes.toString(encoding)), encoding);
}

/** Bytes that are not UTF-8 go as they are, so that the host can show them without passing them on as text. */
function toText(bytes: Buffer, real: string) {
  // Unlike TextDecoder, toString keeps a byte-order mark.
  return isUtf8(bytes) ? bytes.toString() : media(bytes, "text/plain", pathToFileURL(real).href);
}

async function readLines(
  blocks: AsyncIterable<Buffer>,
  shownOf: (block: Buffer) => Promise<Buffer>,
  first: number,
  limit: number | undefined,
) {
  const last = first + (limit ?? Number.POSITIVE_INFINITY) - 1;
  const kept: Buffer[] = [];
  let bytes = 0;
  let line = 0;
  let skimmed = 0;
  let counted = false;
  try {
    for await (const raw of blocks) {
      // Lines past the last are only counted, and the start of a huge file does not wait for that.
      if (line >= last) skimmed += raw.length;
      // Whole, since the lines that are asked for may be from the middle of a key.
      const block = line < last ? await shownOf(raw) : raw;
      let [from, to] = [0, 0];
      for (let at = 0; at < block.length; ) {
        at = block.indexOf(10, at) + 1 || block.length;
        if (++line < first) from = at;
        if (line <= last) to = at;
      }
      if (to > from) kept.push(block.subarray(from, to));
      bytes += to - from;
      if (bytes > MAX_BYTES || skimmed > MAX_BYTES) break;
    }
    counted = skimmed <= MAX_BYTES;
  } catch (error) {
    // What cannot be read further on only ends the count.
    if (line < last) throw error;
  }
  if (bytes > MAX_BYTES) throw new Error("Those lines come to more than 32 MB. Give a smaller limit.");
  if (line < first && first > 1) throw new Error(`The file ends at line ${line}. Give a smaller offset.`);
  const which = `Lines ${first} to ${Math.min(last, line)} of ${counted ? "" : "at least "}${line}.`;
  const isAll = first === 1 && counted && line <= last;
  return { bytes: Buffer.concat(kept), isAll, which: line === 0 ? "The file is empty." : which };
}
