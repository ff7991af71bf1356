// The copy tool.
import * as fs from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname } from "node:path";
import { plural } from "../../src/core/text.ts";
import { syncPath } from "../../src/platform/files.ts";
import { changesOf } from "../../src/tool-sdk/builtin.ts";
import type { Action } from "../../src/undo/changes.ts";
import { isSmall } from "../../src/undo/fingerprint.ts";
import { scratchOf } from "../../src/undo/scratch.ts";
import { type Entry, entryAt, hashFile } from "../../src/undo/steps.ts";
import { Omissions } from "./omissions.ts";
import { existing, opener } from "./open.ts";
import { Reach } from "./reach.ts";
import { isHidden, readable, shown } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { requireFree, requirePassage, targetOf, transferInput } from "./transfer.ts";
import { contentsOf } from "./walk.ts";

export const copy = fileTool({
  description: "Copy a file or folder exactly, making folders. to is the full new path.",
  input: transferInput,
  async run(args, context) {
    const { signal } = context;
    const source = readable(args.from);
    const isFolder = existing(source).kind === "folder";
    const target = targetOf(args, source, isFolder, "copied");
    const omitted = new Omissions();
    const keep = (path: string) => !isHidden(path) || Boolean(omitted.add("hidden"));
    const inner = isFolder ? await contentsOf(source, { signal, keep }) : [];
    const tails = ["", ...inner.map(({ path }) => path.slice(source.length))];
    const ends: [Reach, Reach] = [new Reach(context, "from"), new Reach(context, "to")];
    for (const tail of tails) requirePassage(ends, source + tail, target + tail, tail !== "");

    const open = opener(signal, ends[0]);
    const duplicate = async (from: string, to: string): Promise<Entry> => {
      const { kind, mode, target: linked } = existing(from);
      if (linked !== undefined) fs.symlinkSync(linked, to);
      else if (kind === "folder") fs.mkdirSync(to, mode | 0o700);
      else {
        await open(from, () => copyFile(from, to, fs.constants.COPYFILE_FICLONE));
        // The copy has another owner, whose rights it must not lend.
        fs.chmodSync(to, mode & 0o777);
        syncPath(to);
        const made = existing(to);
        return isSmall(made.size) ? { ...made, hash: await hashFile(to) } : made;
      }
      return existing(to);
    };

    const [changes, seen] = [changesOf(context), new Seen(context)];
    changes.makeFolder(dirname(target));
    return changes.locking([target], async () => {
      const old = entryAt(target);
      requireFree(args, [source, target], isFolder, old);
      await seen.requireUnchanged(target);
      // All of it is made under another name, and then appears at once.
      const { draft } = scratchOf(target);
      const take = () => fs.renameSync(draft, target);
      const top = await changes.removal(target);
      if (top.before && !old) requireFree(args, [source, target], isFolder, top.before);
      const actions: Action[] = [
        { step: { ...top, after: await duplicate(source, draft), copyOf: source }, take },
      ];
      for (const tail of tails.slice(1)) {
        const after = await duplicate(source + tail, draft + tail);
        actions.push({ step: { type: "replace", path: target + tail, after, copyOf: source + tail } });
      }
      changes.commit(actions);
      seen.moved(undefined, target);
      const files = inner.filter(({ kind }) => !kind.isDirectory()).length;
      const detail = isFolder ? ` (${plural(files, "file")})` : old ? ", replacing it" : "";
      return [`Copied ${shown(source)} to ${shown(target)}${detail}.`, ...omitted.notes("Not copied")].join(
        "\n",
      );
    });
  },
});
