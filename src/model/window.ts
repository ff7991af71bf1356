// Keeps a prompt from being cut unnoticed, as Ollama and others do when it passes their window.
import { isThinking } from "../core/blocks.ts";
import type { Usage } from "../core/facts.ts";
import { promptTokens } from "../core/state.ts";
import { SMALLEST_WINDOW } from "./endpoint.ts";
import type { Failure, ModelRequest } from "./model.ts";
import { plainPrompt } from "./plain.ts";

/** Fewer than this could not hold even a small call. */
const LEAST_REPLY = 128;
/** Servers keep a few places of the window for themselves. */
const SPARE = 8;
/** Prose and code have 3 to 5 bytes a token. */
const MOST_BYTES_PER_TOKEN = 12;
/** About one token: a short word, a few signs, or any other character. */
const PIECE = /[A-Z]?[a-z]{1,8}|[A-Z]{1,2}|[!-/:-@[-`{-~]{1,3}|\S/gu;

/** A local server's own count is free, and it alone is sure. */
export function mustCount({ endpoint, size, maxTokens }: ModelRequest): boolean {
  return endpoint.local && size.atMost + maxTokens + SPARE > endpoint.windowTokens;
}

/** The longest reply that fits after a prompt of `tokens`. */
export function roomAfter(tokens: number, { endpoint, maxTokens }: ModelRequest): number | Failure {
  const room = Math.min(maxTokens, endpoint.windowTokens - tokens - SPARE);
  if (room >= Math.min(LEAST_REPLY, maxTokens)) return room;
  const message = `A prompt of ${tokens} tokens leaves no room in a window of ${endpoint.windowTokens}.`;
  return { kind: "too_long", message };
}

/** A server that drops whole messages reports a count that fits, so a doubtful prompt is not sent at all. */
export function roomByEstimate(request: ModelRequest): number | Failure {
  const { endpoint, size, maxTokens } = request;
  const tokens = Math.max(size.likely, mustCount(request) ? piecesIn(request) : 0);
  if (!endpoint.windowKnown || tokens <= endpoint.windowTokens) return maxTokens;
  const message = `A prompt of about ${tokens} tokens may not fit a window of ${endpoint.windowTokens}.`;
  return { kind: "too_long", message };
}

/** Figures, hashes and most scripts have far more tokens for their size than prose. */
function piecesIn(request: ModelRequest): number {
  const { system, tools, messages } = plainPrompt(request, { ...request.endpoint, images: false });
  return JSON.stringify([system, tools, messages]).match(PIECE)?.length ?? 0;
}

/** For an endpoint that could not count beforehand: whether its usage shows that it read only a part. */
export function cutShownBy(usage: Usage, request: ModelRequest): Failure | undefined {
  const { endpoint, size, messages } = request;
  const read = promptTokens(usage);
  if (read === 0 || (endpoint.windowKnown && size.atMost <= endpoint.windowTokens)) return undefined;
  // Chat templates leave out earlier thinking, which also makes a prompt shrink.
  const shrank = read < size.atLeast && !messages.some(({ content }) => content.some(isThinking));
  const full = endpoint.windowKnown
    ? read >= endpoint.windowTokens
    : read >= SMALLEST_WINDOW && Number.isInteger(Math.log2(read)) && size.likely > read;
  const tooFew =
    size.likely > Math.max(SMALLEST_WINDOW, read) && wordBytes(request) > read * MOST_BYTES_PER_TOKEN;
  if (!shrank && !full && !tooFew) return undefined;
  const message = `The endpoint read ${read} tokens of a prompt of about ${size.likely}, so it has cut the prompt, and its reply is not used.`;
  if (endpoint.windowKnown) return { kind: "too_long", message };
  return {
    kind: "fatal",
    cause: "context_window",
    message: `${message} Set context.windowTokens to the size of its window, or give it a larger one.`,
  };
}

/** Runs of one character, such as blanks and rules, take next to no tokens, and pictures are not text. */
function wordBytes(request: ModelRequest): number {
  const { system, messages } = plainPrompt(request, { ...request.endpoint, images: false });
  return JSON.stringify([system, messages]).replace(/(.)\1+/g, "$1").length;
}
