// A server's code is more than the file that the config names: whoever can write its imports can run anything.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const SCRIPT = /\.[cm]?[jt]sx?$/;
const RELATIVE_IMPORT = /\b(?:from|import|require)[\s(]{0,80}["'`](\.\.?(?:\/[^"'`\n]{0,300})?)["'`]/g;
const ENDINGS = [".tsx", ".ts", ".jsx", ".js"];

/** `paths`, and every place from which the scripts among them may load code, whether or not it exists yet. */
export function withImports(paths: string[]): string[] {
  const found = new Set(paths);
  // The loop also visits what it adds.
  for (const path of found) {
    if (!SCRIPT.test(path) || kindOf(path) !== "file") continue;
    const folder = dirname(realpathSync(path));
    for (let above = folder; !found.has(join(above, "node_modules")); above = dirname(above)) {
      found.add(join(above, "node_modules"));
    }
    if (path.includes("node_modules")) continue;
    for (const [, target = ""] of readFileSync(path, "utf8").matchAll(RELATIVE_IMPORT)) {
      for (const candidate of candidates(resolve(folder, target))) found.add(candidate);
    }
  }
  return [...found];
}

function candidates(target: string): string[] {
  if (target.endsWith(".json")) return [];
  if (SCRIPT.test(target)) return [target, target.replace(/js(x?)$/, "ts$1")];
  const files = ENDINGS.flatMap((ending) => [target + ending, join(target, `index${ending}`)]);
  return kindOf(target) === "folder" ? files : [target, ...files];
}

function kindOf(path: string): "file" | "folder" | undefined {
  try {
    const stats = statSync(path);
    if (stats.isFile()) return "file";
    return stats.isDirectory() ? "folder" : undefined;
  } catch {
    return undefined;
  }
}
