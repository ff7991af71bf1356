// Work on a conversation that is done once for each message, so that the work per turn stays flat.
import type { Message } from "../core/blocks.ts";

/** A list of messages is only ever pushed to; any other change makes a new list, and so a new result. */
export function folding<Result>(start: () => Result, add: (result: Result, message: Message) => void) {
  const folds = new WeakMap<Message[], { result: Result; count: number }>();
  return (messages: Message[]): Result => {
    const fold = folds.get(messages) ?? { result: start(), count: 0 };
    folds.set(messages, fold);
    for (const message of messages.slice(fold.count)) add(fold.result, message);
    fold.count = messages.length;
    return fold.result;
  };
}
