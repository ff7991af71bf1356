// How much of the prompt each kind of text may take. All of them shrink with a small window.
import type { Config } from "../config/types.ts";

export type Sizes = ReturnType<typeof sizesOf>;

/** Below this, a script's tool costs more room than it saves, and the model is seldom able to write one. */
const CODE_WINDOW = 16_384;

export function sizesOf(
  { context }: Config,
  { windowTokens, deferral }: { windowTokens: number; deferral?: boolean },
) {
  const share = (part: number, most: number) => Math.min(most, Math.floor(windowTokens * part));
  const storeAboveBytes = context.storeAboveBytes ?? share(0.6, 16_384);
  const pageBytes = Math.max(200, Math.min(8000, storeAboveBytes) - 400);
  return {
    // Where a search loses the cache, or a turn takes minutes, more definitions are worth their room.
    deferAboveTokens: context.deferAboveTokens ?? share(0.3, deferral ? 1200 : 5000),
    storeAboveBytes,
    /** What read_result gives unless it is asked for a length, and the most that it gives. */
    pageBytes,
    readBytes: Math.max(pageBytes, share(0.5, 100_000)),
    noteChars: share(0.125, 2000),
    /** For the definitions that a run starts with because earlier runs used them. */
    recentTokens: share(0.1, 5000),
    previewBytes: share(0.25, 2000),
    indexChars: share(0.25, 6000),
    instructionChars: share(0.125, 2000),
    /** For the definitions that one search loads. */
    searchTokens: share(0.2, Infinity),
    codeMode: context.codeMode ?? windowTokens > CODE_WINDOW,
  };
}
