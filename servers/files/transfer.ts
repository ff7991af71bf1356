// What move and copy share: where the thing goes, and whether it and all that it holds may go there.
import { basename, join, sep } from "node:path";
import { z } from "toolhelm/server";
import type { Entry } from "../../src/undo/steps.ts";
import type { Reach } from "./reach.ts";
import { isConfigName, isCredential, isSensitive, movable, shown } from "./scope.ts";

export const transferInput = z.object({
  from: z.string(),
  to: z.string(),
  overwrite: z.boolean().optional(),
});
export type Transfer = z.output<typeof transferInput>;

export function targetOf({ from, to }: Transfer, source: string, isFolder: boolean, verb: string): string {
  const target = movable(to.endsWith("/") && !isFolder ? join(to, basename(source)) : to);
  if (target === source) throw new Error("from and to are the same path.");
  if (target.startsWith(source + sep)) throw new Error(`${from} cannot be ${verb} into itself.`);
  return target;
}

/** `old` is what is at the target now. */
export function requireFree(
  { to, overwrite }: Transfer,
  [source, target]: [string, string],
  isFolder: boolean,
  old: Entry | undefined,
): void {
  if (old?.kind === "folder")
    throw new Error(
      `${to} is a folder. Give the full new path, such as ${shown(join(target, basename(source)))}.`,
    );
  if (old && isFolder) throw new Error(`${to} already exists, and a folder cannot replace it.`);
  if (old && !overwrite)
    throw new Error(`${shown(target)} already exists. Pick another name, or set overwrite.`);
  if (old?.kind === "special")
    throw new Error(`${shown(target)} is a pipe, socket or device, and cannot be replaced.`);
}

/** The host has judged the two paths of the call. It cannot see those `inside` a folder. */
export function requirePassage(
  [from, to]: [Reach, Reach],
  source: string,
  target: string,
  inside: boolean,
): void {
  from.require(source);
  to.require(target);
  if (inside && isConfigName(basename(source)))
    throw new Error(`That folder is protected: it holds ${shown(source)}.`);
  // Under an ordinary name it could be read.
  if (!isCredential(target)) from.requireContent(source);
  if (inside && isSensitive(target) && !isSensitive(source)) {
    throw new Error(
      `${shown(source)} would become ${shown(target)}, which needs approval. Give that path a call of its own.`,
    );
  }
}
