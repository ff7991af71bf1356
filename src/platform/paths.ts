// Where the package's own files and the user's stored state live.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import envPaths from "env-paths";
import { ToolhelmError } from "../core/errors.ts";

let root: string | undefined;

export function packageFile(...parts: string[]): string {
  // This file runs from src/platform/ under the tests and from the flat dist/ everywhere else.
  const url: string | undefined = import.meta.url;
  const found = root ?? (url && fileURLToPath(new URL(url.endsWith(".ts") ? "../.." : "..", url)));
  if (!root && !(found && existsSync(join(found, "dist", "code-runner.js")))) {
    throw new ToolhelmError(
      "config",
      "toolhelm starts programs from its own package, which a bundle does not hold. Mark it as external, as with esbuild's --external:toolhelm.",
    );
  }
  root = found;
  return join(root, ...parts);
}

/** Holds runs, logins, approvals and memory. */
export function stateDir(): string {
  return resolve(process.env.TOOLHELM_HOME || envPaths("toolhelm", { suffix: "" }).data);
}

/** The state that belongs to the project whose config is in `dir`. */
export function projectStateDir(dir: string): string {
  return join(stateDir(), projectKey(dir));
}

export function projectKey(dir: string): string {
  return `projects/${basename(dir).replace(/[^\w-]/g, "_")}-${digest(dir)}`;
}

/** A short, stable name for any text. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
