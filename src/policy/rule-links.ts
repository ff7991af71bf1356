// Where a path leads once its symbolic links are followed.
import { lstatSync, readlinkSync } from "node:fs";
import { dirname, join, parse, sep } from "node:path";

const MAX_LINKS = 40;
const SEPARATORS = sep === "/" ? "/" : /[\\/]/;

/** Like realpath, but the end need not exist, and a link to nothing is followed too. Undefined for a loop. */
export function follow(path: string): string | undefined {
  let at = parse(path).root;
  const ahead = path.slice(at.length).split(SEPARATORS).reverse();
  // Nothing below a missing folder is looked up, so a long text costs no more than its length.
  const missing: string[] = [];
  const known = new Map<string, ReturnType<typeof entryAt>>();
  let links = 0;
  for (let step = ahead.pop(); step !== undefined; step = ahead.pop()) {
    if (step === "" || step === ".") continue;
    if (step === "..") {
      if (missing.pop() === undefined) at = dirname(at);
      continue;
    }
    if (missing.length > 0) {
      missing.push(step);
      continue;
    }
    const next = join(at, step);
    if (!known.has(next)) known.set(next, entryAt(next));
    const entry = known.get(next);
    if (!entry) missing.push(step);
    else if (entry.link === undefined) at = next;
    else if (++links > MAX_LINKS) return undefined;
    else {
      const { root } = parse(entry.link);
      at = root || at;
      ahead.push(...entry.link.slice(root.length).split(SEPARATORS).reverse());
    }
  }
  return join(at, missing.join(sep));
}

function entryAt(path: string): { link?: string } | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats?.isSymbolicLink() ? { link: readlinkSync(path) } : stats && {};
  } catch {
    return undefined;
  }
}
