// How much of the prompt each kind of text may take. All of them shrink with a small window.
import type { Config } from "../config/types.ts";

export type Sizes = ReturnType<typeof sizesOf>;

/** Below this, a script's tool costs more room than it saves, and the model is seldom able to write one. */
const CODE_WINDOW = 16_384;

export function sizesOf({ context }: Config, windowTokens: number) {
  const share = (part: number, most: number) => Math.min(most, Math.floor(windowTokens * part));
  const storeAboveBytes = context.storeAboveBytes ?? share(0.6, 16_384);
  return {
    deferAboveTokens: context.deferAboveTokens ?? share(0.3, 5000),
    storeAboveBytes,
    /** Leaves room for the lines around it, so that a page is never stored in its turn. */
    pageBytes: Math.max(200, Math.min(8000, storeAboveBytes) - 400),
    previewBytes: share(0.25, 2000),
    indexChars: share(0.25, 6000),
    instructionChars: share(0.125, 2000),
    /** For the definitions that one search loads. */
    searchTokens: share(0.2, Infinity),
    codeMode: context.codeMode ?? windowTokens > CODE_WINDOW,
  };
}
