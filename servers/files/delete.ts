// The delete tool.
import { accessSync, constants, unlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { z } from "toolhelm/server";
import { plural } from "../../src/core/text.ts";
import { changesOf } from "../../src/tool-sdk/builtin.ts";
import type { Action } from "../../src/undo/changes.ts";
import { removeFolder } from "../../src/undo/restore.ts";
import { existing } from "./open.ts";
import { Reach } from "./reach.ts";
import { isConfigName, isCredential, isHidden, isSensitive, movable, shown } from "./scope.ts";
import { Seen } from "./seen.ts";
import { fileTool } from "./tool.ts";
import { contentsOf } from "./walk.ts";

export const deleteInput = z.object({ path: z.string(), recursive: z.boolean().optional() });

export const remove = fileTool({
  description: "Delete a file or an empty folder, or with recursive a folder and all it holds.",
  input: deleteInput,
  run({ path, recursive }, context) {
    const reach = new Reach(context);
    const real = reach.require(movable(path));
    const isFolder = existing(real).kind === "folder";
    const [changes, seen] = [changesOf(context), new Seen(context)];

    return changes.locking([real], async () => {
      const inner = isFolder
        ? await contentsOf(real, {
            signal: context.signal,
            keep: () => true,
            enter: () => Boolean(recursive),
          })
        : [];
      if (inner.length > 0 && !recursive)
        throw new Error(`${shown(real)} is not empty. Set recursive to delete all that it holds.`);
      for (const { path: one } of inner) {
        if (isHidden(one))
          throw new Error(
            `${shown(real)} is protected: it holds a hidden .env or .git, or the host's state.`,
          );
        if (isConfigName(basename(one)))
          throw new Error(`${shown(real)} is protected: it holds ${shown(one)}.`);
        // What a package ships, such as a key for its tests, is not the user's.
        if (isCredential(one) && !isSensitive(real) && !shown(one).split("/").includes("node_modules"))
          throw new Error(
            `${shown(real)} holds ${shown(one)}, which needs approval. Give that path a call of its own.`,
          );
      }
      // What a folder holds goes before the folder.
      const paths = [real, ...inner.map((entry) => reach.require(entry.path))].reverse();
      const actions: Action[] = [];
      for (const one of paths) {
        const { kind } = existing(one);
        if (kind === "special")
          throw new Error(`${shown(one)} is a pipe, socket or device, which undo could not bring back.`);
        // Found out later, it would leave the folder half deleted.
        accessSync(dirname(one), constants.W_OK);
        await seen.requireUnchanged(one);
        actions.push({
          step: await changes.removal(one),
          take: () => (kind === "folder" ? removeFolder : unlinkSync)(one),
        });
      }
      changes.commit(actions);
      const files = inner.filter(({ kind }) => !kind.isDirectory()).length;
      return `Deleted ${shown(real)}${inner.length > 0 ? ` and the ${plural(files, "file")} in it` : ""}.`;
    });
  },
});
