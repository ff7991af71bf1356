// The little that must be known of a PDF before it is sent: that it is whole, open, and how long it is.
import { inflateSync } from "node:zlib";

const MAX_INFLATED_BYTES = 32 * 2 ** 20;

export function isPdf(bytes: Buffer): boolean {
  return bytes.toString("latin1", 0, 5) === "%PDF-";
}

/** Why the API would refuse it, if it would. */
export function pdfProblem(bytes: Buffer, pages: number): string | undefined {
  if (/\/Encrypt\s*(<<|\d+\s+\d+\s+R)/.test(bytes.toString("latin1"))) return "it is encrypted";
  return pages > 0 && bytes.subarray(-2048).includes("%%EOF") ? undefined : "it is damaged or cut short";
}

/** Counts page objects, so an edited file that keeps its old pages may count high. */
export function countPages(bytes: Buffer): number {
  const pagesIn = (part: Buffer) =>
    part.toString("latin1").match(/\/Type\s*\/Page(?![A-Za-z])/g)?.length ?? 0;
  let pages = pagesIn(bytes);
  let room = MAX_INFLATED_BYTES;
  // Since PDF 1.5 most objects are packed into compressed streams.
  for (let at = bytes.indexOf("/ObjStm"); at >= 0; at = bytes.indexOf("/ObjStm", at)) {
    const start = bytes.indexOf("\n", bytes.indexOf("stream", at)) + 1;
    at = start > at ? bytes.indexOf("endstream", start) : -1;
    if (at < 0) break;
    try {
      const objects = inflateSync(bytes.subarray(start, at), { maxOutputLength: room });
      room -= objects.length;
      pages += pagesIn(objects);
    } catch {
      // The stream is not compressed, and so was counted above, or is past the limit.
      break;
    }
  }
  return pages;
}
