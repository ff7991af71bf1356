// The move tool.
import { type Dirent, existsSync, lstatSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { isStoreFolder } from "../../src/store/mark.ts";
import { changesOf } from "../../src/tool-sdk/builtin.ts";
import type { Action } from "../../src/undo/changes.ts";
import { entryAt } from "../../src/undo/steps.ts";
import { existing } from "./open.ts";
import { Reach } from "./reach.ts";
import { isHidden, isStateName, movable, shown } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { requireFree, requirePassage, targetOf, transferInput } from "./transfer.ts";
import { walk } from "./walk.ts";

export const move = fileTool({
  description: "Move or rename a file or folder, making folders. to is the full new path.",
  input: transferInput,
  async run(args, context) {
    const source = movable(args.from);
    const isFolder = existing(source).kind === "folder";
    const target = targetOf(args, source, isFolder, "moved");
    const ends: [Reach, Reach] = [new Reach(context, "from"), new Reach(context, "to")];
    requirePassage(ends, source, target, false);
    if (isFolder) {
      const keep = (path: string, kind: Dirent) => {
        if (isStateName(basename(path)) || (kind.isDirectory() && isStoreFolder(path)))
          throw new Error(`${shown(source)} is protected: it holds the host's state.`);
        return !isHidden(path, kind);
      };
      for await (const { path } of walk(source, { signal: context.signal, keep, unreadable() {} }))
        requirePassage(ends, path, target + path.slice(source.length), true);
    }

    const [changes, seen] = [changesOf(context), new Seen(context)];
    changes.makeFolder(dirname(target));
    return changes.locking([source, target], async () => {
      const respelled = isRespelling(source, target) || undefined;
      const old = respelled ? undefined : entryAt(target);
      requireFree(args, [source, target], isFolder, old);
      if (old && existsSync(source) && realpathSync.native(source) === target)
        throw new Error(`${shown(source)} is a link to ${shown(target)}, and cannot replace it.`);
      if (old) await seen.requireUnchanged(target);
      const removal = respelled ? undefined : await changes.removal(target);
      const step = { type: "move", from: source, path: target, moved: existing(source), respelled } as const;
      const take = () => {
        // A rename replaces whatever another program has just put there.
        if (!respelled) requireFree(args, [source, target], isFolder, entryAt(target));
        renameSync(source, target);
        // Renaming one hard link onto another of the same file does nothing.
        if (old) rmSync(source, { force: true });
      };
      const actions: Action[] = old && removal ? [{ step: removal, take }, { step }] : [{ step, take }];
      changes.commit(actions);
      seen.moved(source, target);
      return `Moved ${shown(source)} to ${shown(target)}${old ? ", replacing it" : ""}.`;
    });
  },
});

/** On a disk that ignores letter case, the new spelling of a name seems to be taken already. */
function isRespelling(source: string, target: string): boolean {
  const [a, b] = [source, target].map((path) => lstatSync(path, { bigint: true, throwIfNoEntry: false }));
  if (!a || !b || a.ino !== b.ino || dirname(source) !== dirname(target)) return false;
  const names = readdirSync(dirname(target));
  return !names.includes(basename(source)) || !names.includes(basename(target));
}
