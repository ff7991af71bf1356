// The move tool.
import { lstatSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { z } from "toolhelm/server";
import { isConfigName, movable, shown } from "./scope.ts";
import { fileTool } from "./tool.ts";
import { walk } from "./walk.ts";

export const move = fileTool({
  description: "Move or rename a file or folder, making folders. to is the full new path.",
  input: z.object({ from: z.string(), to: z.string(), overwrite: z.boolean().optional() }),
  async run({ from, to, overwrite }, { signal }) {
    const source = movable(from);
    const isFolder = lstatSync(source).isDirectory();
    if (isFolder) await requireNoConfig(source, signal);
    const target = movable(to.endsWith("/") && !isFolder ? join(to, basename(source)) : to);
    if (target === source) throw new Error("from and to are the same path.");
    if (target.startsWith(source + sep)) throw new Error(`${from} cannot be moved into itself.`);

    const old = isRespelling(source, target) ? undefined : lstatSync(target, { throwIfNoEntry: false });
    if (old?.isDirectory()) {
      throw new Error(
        `${to} is a folder. Give the full new path, such as ${shown(join(target, basename(source)))}.`,
      );
    }
    if (old && isFolder) throw new Error(`${to} already exists, and a folder cannot replace it.`);
    if (old && !overwrite)
      throw new Error(`${shown(target)} already exists. Pick another name, or set overwrite.`);

    mkdirSync(dirname(target), { recursive: true });
    if (old || isFolder || isRespelling(source, target)) renameSync(source, target);
    else moveToFreeName(source, target);
    // Renaming one hard link onto another of the same file does nothing.
    if (old) rmSync(source, { force: true });
    return `Moved ${shown(source)} to ${shown(target)}${old ? ", replacing it" : ""}.`;
  },
});

async function requireNoConfig(folder: string, signal: AbortSignal): Promise<void> {
  for await (const { path, kind } of walk(folder, { signal })) {
    if (isConfigName(kind.name)) throw new Error(`${shown(folder)} is protected: it holds ${shown(path)}.`);
  }
}

/** On a disk that ignores letter case, the new spelling of a name seems to be taken already. */
function isRespelling(source: string, target: string): boolean {
  const [a, b] = [source, target].map((path) => lstatSync(path, { bigint: true, throwIfNoEntry: false }));
  if (!a || !b || a.ino !== b.ino || dirname(source) !== dirname(target)) return false;
  const names = readdirSync(dirname(target));
  return !names.includes(basename(source)) || !names.includes(basename(target));
}

/** Claims the name first, which fails if another process has just taken it. A bare rename would replace it. */
function moveToFreeName(source: string, target: string): void {
  writeFileSync(target, "", { flag: "wx" });
  try {
    renameSync(source, target);
  } catch (error) {
    rmSync(target);
    throw error;
  }
}
