// Checks on images and documents, and what they cost in tokens.
import { imageMeta } from "image-meta";
import { checkFields, checkOneOf, refuse } from "./refusal.ts";

const IMAGE_TYPES = { "image/jpeg": "jpg", "image/png": "png", "image/gif": "gif", "image/webp": "webp" };
const SOURCE = { type: "string", media_type: "string", data: "string" };
const TOKENS_PER_PAGE = 1500;

const refuseAt = (path, message, errorCode) =>
  refuse(`${path}: ${message}`, { errorCode, details: { paths: [path] } });

function decode(source, types, what, path) {
  checkFields(source, SOURCE, `${path}.source`);
  checkOneOf(source.media_type, types, `${path}.source.media_type`);
  if (source.data === "") refuse(`${path}.source: ${what} cannot be empty`);
  const bytes = Buffer.from(source.data, "base64");
  if (bytes.toString("base64") !== source.data) refuse(`${path}.source: invalid base64 data`);
  return bytes;
}

function measure(bytes) {
  try {
    return imageMeta(bytes);
  } catch {
    return undefined;
  }
}

export function readImage({ source }, path) {
  if (source.type !== "base64") return { path, side: 1, tokens: TOKENS_PER_PAGE };
  if (source.data?.length > 10 * 2 ** 20) refuse(`${path}.source: image exceeds 10 MB maximum`);
  const meta = measure(decode(source, Object.keys(IMAGE_TYPES), "image", path));
  if (meta?.type !== IMAGE_TYPES[source.media_type]) {
    const message = `The image does not appear to be a valid ${source.media_type.slice(6)} image`;
    refuseAt(path, message, "media_processing_failed");
  }
  const side = Math.max(meta.width, meta.height);
  const scale = Math.min(1, 2576 / side);
  return { path, side, tokens: Math.ceil((meta.width * meta.height * scale ** 2) / 750) };
}

export function readPdf({ source }, path) {
  const text = decode(source, ["application/pdf"], "PDF", path).toString("latin1");
  if (!text.startsWith("%PDF-"))
    refuseAt(path, "The PDF specified was not valid.", "media_processing_failed");
  // Pages inside compressed object streams are not seen.
  const pages = text.match(/\/Type\s*\/Page\b/g)?.length ?? 1;
  return { path, pages, tokens: pages * TOKENS_PER_PAGE };
}

/** The limits that hold for a request as a whole, history included. */
export function checkMedia(media, { maxMedia }) {
  const images = media.filter((item) => item.side);
  if (images.length > maxMedia) refuse(`too much media: ${images.length} images > ${maxMedia}`);
  if (media.reduce((sum, item) => sum + (item.pages ?? 0), 0) > maxMedia) {
    refuse(`A maximum of ${maxMedia} PDF pages may be provided.`);
  }
  const limit = images.length > 20 ? 2000 : 8000;
  const paths = images.filter((image) => image.side > limit).map((image) => image.path);
  if (paths.length > 0) {
    refuse(`${paths[0]}: At least one of the image dimensions exceed max allowed size: ${limit} pixels`, {
      errorCode: "image_dimensions_too_large",
      details: { paths },
    });
  }
}
