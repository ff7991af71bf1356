// Finds the run that a person means.
import { ToolhelmError } from "../core/errors.ts";
import type { FactOf } from "../core/facts.ts";
import { didYouMean } from "../core/text.ts";
import { isTimedId, type Store } from "./store.ts";
import { isOthers, userRunId, withMark } from "./user-ids.ts";

type Header = FactOf<"run">;

const RECENT = 200;

/** The newest run of this user's, or of no user's, that `isOurs`. */
export async function lastRun(store: Store, isOurs: (header: Header) => boolean, user?: string) {
  const ids = (await store.ids()).filter((id) => !isOthers(id, user));
  const headers: Header[] = [];
  const fits = (header: Header) => header.user === user && isOurs(header);
  const look = async (id: string) => {
    const header = await headerOf(store, id).catch((error) => {
      // Damage in an older run is no reason to fail; in the newest, it may be the one that is meant.
      if (headers.length === 0) throw error;
      return undefined;
    });
    if (header) headers.push(header);
    return header && fits(header);
  };
  for (const id of ids.filter(isTimedId).slice(0, RECENT)) if (await look(id)) break;
  // An id that a program chose says nothing of its age.
  for (const id of ids.filter((one) => !isTimedId(one))) await look(id);

  headers.sort((a, b) => (isTimedId(a.id) && isTimedId(b.id) ? 0 : b.at - a.at));
  return headers.find(fits);
}

/** The id under which this user's run `id` is kept, or would be. */
export async function storedId(store: Store, id: string, user?: string): Promise<string> {
  const header = isOthers(id, user) ? undefined : await headerOf(store, id);
  if (!header) return userRunId(id, user);
  // A user's run may be on record under an id that has no mark.
  return header.user === user ? id : withMark(id, user);
}

/** `wanted` is an id, or a start or end of one that no other shares. */
export async function findRun(store: Store, wanted: string): Promise<Header> {
  const exact = await headerOf(store, wanted);
  if (exact) return exact;
  const ids = await store.ids();
  const [only, ...others] = ids.filter((id) => id.startsWith(wanted) || id.endsWith(wanted));
  if (others.length > 0) {
    throw new ToolhelmError("usage", `"${wanted}" fits ${others.length + 1} runs. Give more of the id.`);
  }
  const header = only && (await headerOf(store, only));
  if (header) return header;
  const near = didYouMean(wanted, ["last"]);
  throw new ToolhelmError("usage", `There is no run "${wanted}".${near} \`toolhelm runs\` lists them.`);
}

export async function headerOf(store: Store, id: string): Promise<Header | undefined> {
  for await (const fact of store.read(id)) return fact as Header;
  return undefined;
}
