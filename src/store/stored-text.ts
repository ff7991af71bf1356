// A run's stored results. One that equals an earlier one is kept as a pointer to it, in any kind of store.
import type { Journal, Store } from "./store.ts";

/** No call's id has a colon. */
const pointerOf = (key: string) => `same:${key}`;

export function putPointer(journal: Journal, key: string, original: string): Promise<void> {
  return journal.putResult(pointerOf(key), original);
}

export async function storedText(store: Store, id: string, key: string): Promise<string | undefined> {
  const text = await store.getResult(id, key);
  if (text !== undefined) return text;
  const original = await store.getResult(id, pointerOf(key));
  return original === undefined ? undefined : store.getResult(id, original);
}
