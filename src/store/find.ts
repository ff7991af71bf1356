// Finds the run that a person means.
import { ToolhelmError } from "../core/errors.ts";
import type { FactOf } from "../core/facts.ts";
import { didYouMean } from "../core/text.ts";
import type { Store } from "./store.ts";

const RECENT = 200;

/**
 * `wanted` is an id, a start or end of one that no other shares, or "last".
 * "last" is the newest run that `isOurs` or, with `orAnyones` and none of ours, the newest of all.
 */
export async function findRun(
  store: Store,
  wanted: string,
  isOurs: (header: FactOf<"run">) => boolean,
  orAnyones = false,
): Promise<FactOf<"run">> {
  if (wanted === "last") {
    let newest: FactOf<"run"> | undefined;
    for (const id of (await store.ids()).slice(0, RECENT)) {
      const header = await headerOf(store, id).catch((error) => {
        // Damage in an older run is no reason to fail; in the newest, it may be the one that is meant.
        if (!newest) throw error;
        return undefined;
      });
      if (header && isOurs(header)) return header;
      newest ??= header;
    }
    if (newest && orAnyones) return newest;
    if (newest)
      throw new ToolhelmError(
        "usage",
        "This config has no recent run. Give an id; `toolhelm runs` lists them.",
      );
    throw new ToolhelmError("usage", 'There are no runs yet. Start one with `toolhelm run "task"`.');
  }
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

async function headerOf(store: Store, id: string): Promise<FactOf<"run"> | undefined> {
  for await (const fact of store.read(id)) return fact as FactOf<"run">;
  return undefined;
}
