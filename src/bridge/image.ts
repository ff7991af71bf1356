// Makes an image fit for the API, going by its bytes and never by its declared type.
import type { Base64ImageSource } from "@anthropic-ai/sdk/resources/messages";
import { type ImageMeta, imageMeta } from "image-meta";

/** The API's limit once a conversation holds more than 20 images, which any conversation may come to. */
const MAX_SIDE = 2000;
/** 5 MB of base64, the least that any of the API's platforms takes. */
const MAX_BYTES = 3_750_000;
const MAX_PIXELS_TO_SHRINK = 100_000_000;
const PIXELS_PER_TOKEN = 750;

type MediaType = Base64ImageSource["media_type"];

/** For each format that the API takes, how to tell that a file was not cut short. */
const FORMATS: Record<string, { mediaType: MediaType; isWhole(bytes: Buffer): boolean }> = {
  png: { mediaType: "image/png", isWhole: (it) => it.includes("IDAT") && it.includes("IEND") },
  jpg: {
    mediaType: "image/jpeg",
    isWhole: (it) => it.lastIndexOf("ffd9", -1, "hex") > it.indexOf("ffda", 0, "hex"),
  },
  gif: { mediaType: "image/gif", isWhole: (it) => it.subarray(-16).includes("003b", 0, "hex") },
  webp: { mediaType: "image/webp", isWhole: (it) => it.readUInt32LE(4) + 8 <= it.length },
};
const CONVERTIBLE = ["tiff", "avif"];

export type FittedImage = { bytes: Buffer; mediaType: MediaType; note?: string } | { problem: string };

/** Undefined if the bytes are not a picture that could be shown. */
export async function fitImage(bytes: Buffer): Promise<FittedImage | undefined> {
  const { type = "", width = 0, height = 0 } = measure(bytes) ?? {};
  const format = FORMATS[type];
  if (!format && !CONVERTIBLE.includes(type)) return undefined;
  if (height === 0 || format?.isWhole(bytes) === false) return { problem: "it is damaged or cut short" };
  if (format && Math.max(width, height) <= MAX_SIDE && bytes.length <= MAX_BYTES) {
    return { bytes, mediaType: format.mediaType };
  }

  const need = format
    ? `it is ${width}x${height}, and the limits are ${MAX_SIDE} pixels a side and ${MAX_BYTES / 1e6} MB`
    : "only PNG, JPEG, GIF and WebP can be shown";
  if (width * height > MAX_PIXELS_TO_SHRINK) return { problem: need };
  const sharp = await import("sharp").then(
    (module) => module.default,
    () => undefined,
  );
  if (!sharp)
    return {
      problem: `${need}. The user can run \`npm install sharp\` beside toolhelm to have such images converted`,
    };
  try {
    const image = sharp(bytes)
      .rotate()
      .resize(MAX_SIDE, MAX_SIDE, { fit: "inside", withoutEnlargement: true });
    // PNG keeps the text in a screenshot sharp. JPEG is for photographs, and for what is still too large.
    let made = type === "jpg" ? undefined : await image.clone().png().toBuffer({ resolveWithObject: true });
    if (!made || made.data.length > MAX_BYTES) {
      made = await image
        .flatten({ background: "white" })
        .jpeg({ quality: 75 })
        .toBuffer({ resolveWithObject: true });
    }
    const { data, info } = made;
    if (data.length > MAX_BYTES) return { problem: need };
    const shrunk = Math.max(width, height) > MAX_SIDE;
    const note = shrunk
      ? `[An image was shrunk from ${width}x${height} to ${info.width}x${info.height}.]`
      : undefined;
    return { bytes: data, mediaType: info.format === "png" ? "image/png" : "image/jpeg", note };
  } catch {
    return { problem: "it is damaged" };
  }
}

export function imageTokens(bytes: Buffer): number {
  const { width = MAX_SIDE, height = MAX_SIDE } = measure(bytes) ?? {};
  // Images are read in whole tiles, so a thin one costs more than its area.
  return Math.ceil(((width + 28) * (height + 28)) / PIXELS_PER_TOKEN);
}

function measure(bytes: Buffer): ImageMeta | undefined {
  try {
    return imageMeta(bytes);
  } catch {
    return undefined;
  }
}
