// Gathers the images and PDFs of one result, within limits, and describes the bytes that cannot be shown.
import type { DocumentBlockParam, ImageBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { fitImage, imageTokens } from "./image.ts";
import { countPages, isPdf, pdfProblem } from "./pdf.ts";

const MAX_BLOCKS = 20;
/** 16 MB of base64, which is half of what a request may hold. */
const MAX_BYTES = 12_000_000;
const MAX_PAGES = 100;
/** A page is read twice: as text, and as a picture. */
const TOKENS_PER_PAGE = 5000;

export type Media = ImageBlockParam | DocumentBlockParam;

export class Attachments {
  readonly blocks: Media[] = [];
  #bytes = 0;
  #pages = 0;
  readonly #isError: boolean;

  constructor(isError: boolean) {
    this.#isError = isError;
  }

  /** Attaches the bytes if it can. Gives what the model should be told, which is often nothing. */
  async add(bytes: Buffer, label: string): Promise<string> {
    const omit = (why: string) => `[Not shown: ${label}, ${bytes.length} bytes; ${why}.]`;
    const full = `a result may hold ${MAX_BLOCKS} images and PDFs, of ${MAX_BYTES / 1e6} MB in all`;
    if (bytes.length === 0) return omit("it is empty");
    if (this.#isError) return omit("an error can hold only text");
    if (this.blocks.length === MAX_BLOCKS) return omit(full);

    if (isPdf(bytes)) {
      if (this.#bytes + bytes.length > MAX_BYTES) return omit(full);
      const pages = countPages(bytes);
      const tooLong = `it has ${pages} pages, and a result may hold ${MAX_PAGES}`;
      const problem = pdfProblem(bytes, pages) ?? (this.#pages + pages > MAX_PAGES ? tooLong : undefined);
      if (problem) return omit(problem);
      this.#pages += pages;
      this.blocks.push({ type: "document", source: this.#source(bytes, "application/pdf") });
      return "";
    }

    const image = await fitImage(bytes);
    if (!image) return omit("it is not a PNG, JPEG, GIF, WebP or PDF file");
    if ("problem" in image) return omit(image.problem);
    if (this.#bytes + image.bytes.length > MAX_BYTES) return omit(full);
    this.blocks.push({ type: "image", source: this.#source(image.bytes, image.mediaType) });
    return image.note ?? "";
  }

  /** Encodes afresh, since servers also send base64 that is wrapped, unpadded or URL-safe. */
  #source<Type extends string>(bytes: Buffer, mediaType: Type) {
    this.#bytes += bytes.length;
    return { type: "base64", media_type: mediaType, data: bytes.toString("base64") } as const;
  }
}

const estimates = new WeakMap<Media, number>();

/** An estimate that errs high. */
export function mediaTokens(block: Media): number {
  let tokens = estimates.get(block);
  if (tokens === undefined) {
    const bytes = Buffer.from(block.source.type === "base64" ? block.source.data : "", "base64");
    tokens = block.type === "image" ? imageTokens(bytes) : (countPages(bytes) || MAX_PAGES) * TOKENS_PER_PAGE;
    estimates.set(block, tokens);
  }
  return tokens;
}
