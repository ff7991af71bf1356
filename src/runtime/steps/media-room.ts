// Holds images and PDFs to what a request can carry, and tells the model of each that is left out.
import type { ContentBlockParam } from "@anthropic-ai/sdk/resources/messages";
import { type Media, mediaTokens } from "../../bridge/media.ts";
import { blocksOf, hostNote, isMedia, type Message } from "../../core/blocks.ts";
import type { ResultBlock } from "../../core/facts.ts";
import { unsent } from "../../core/repair.ts";
import { plural } from "../../core/text.ts";
import { takes } from "../../model/endpoint.ts";
import type { Run } from "./run.ts";

/** The API takes 100 in a request. */
export const MOST_MEDIA = 80;
/** Of a request's bytes. It is below the share at which a conversation is summarized. */
const ROUND_SHARE = 0.7;

const bytesOf = ({ source }: Media) => (source.type === "base64" ? source.data.length : 0);
const nounOf = ({ type }: Media) => (type === "image" ? "image" : "PDF");
const note = (words: string) => ({ type: "text" as const, text: hostNote(words) });

/** A result's blocks, with a note in place of each file for which this round's other results leave no room. */
export function withinRound(run: Run, blocks: ResultBlock[]): ResultBlock[] {
  if (!blocks.some(isMedia)) return blocks;
  const { calls, records } = run.history.conversation;
  // A call by hand belongs to no round.
  if (calls.length === 0) return blocks;
  const sent = (block: ResultBlock): block is Media => isMedia(block) && takes(run.endpoint, block);
  const taken = calls.flatMap(({ id }) => records.get(id)?.result?.content.filter(sent) ?? []);
  const most = run.endpoint.requestBytes * ROUND_SHARE;
  let room = taken.reduce((left, block) => left - bytesOf(block), most);
  return blocks.map((block, at) => {
    if (!sent(block)) return block;
    if (taken.length < MOST_MEDIA && bytesOf(block) <= room) {
      taken.push(block);
      room -= bytesOf(block);
      return block;
    }
    const which = `${nounOf(block)}${blocks.length > 1 ? ` ${at + 1} of ${blocks.length}` : ""}`;
    return note(
      `This result's ${which} is left out, and you have not seen it: one turn's results may hold ${MOST_MEDIA} images and PDFs, of ${Math.floor((most * 0.75) / 1e6)} MB in all. Ask for it again in a later turn, with fewer others.`,
    );
  });
}

/** For a summary: the latest results' files, which the model has yet to see, as far as `tokens` allow. */
export function unseenMedia({ endpoint }: Run, messages: Message[], tokens: number): ContentBlockParam[] {
  const kept: ContentBlockParam[] = [];
  const leftOut: string[] = [];
  let room = tokens;
  for (const result of unsent(messages).flatMap(({ content }) => content)) {
    if (result.type !== "tool_result") continue;
    const media = blocksOf({ role: "user", content: [result] }).filter(isMedia);
    const cost = media.reduce((sum, block) => sum + (takes(endpoint, block) ? mediaTokens(block) : 0), 0);
    if (media.length === 0) continue;
    if (cost > room) leftOut.push(result.tool_use_id);
    else {
      room -= cost;
      kept.push(note(`Result ${result.tool_use_id} held:`), ...media);
    }
  }
  if (leftOut.length === 0) return kept;
  const words = `The images and PDFs of ${plural(leftOut.length, "result")} are left out for lack of room, and you have not seen them: ${leftOut.join(", ")}. Ask again for those that you need, a few at a time.`;
  return [...kept, note(words)];
}
