// Makes images and PDFs fit for the API, going by their bytes and never by their declared type.
import type { DocumentBlockParam, ImageBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { imageMeta } from "image-meta";

export type Media = ImageBlockParam | DocumentBlockParam;

export async function toMedia(bytes: Buffer, plain: boolean): Promise<Media | string | undefined> {
  const data = bytes.toString("base64");
  if (bytes.subarray(0, 5).toString() === "%PDF-") {
    return plain
      ? "no PDFs"
      : { type: "document", source: { type: "base64", media_type: "application/pdf", data } };
  }
  try {
    const { type, width, height } = imageMeta(bytes);
    const kind = type === "jpg" ? "jpeg" : type;
    if (kind !== "jpeg" && kind !== "png" && kind !== "gif" && kind !== "webp") return undefined;
    if (Math.max(width, height) > 2000) return "it is too large";
    return { type: "image", source: { type: "base64", media_type: `image/${kind}`, data } };
  } catch {
    return undefined;
  }
}

export function mediaTokens(block: Media): number {
  return block.type === "image" ? 5400 : 50_000;
}
