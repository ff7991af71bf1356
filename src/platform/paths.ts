// Where the package's own files and the user's stored state live.
import { createHash } from "node:crypto";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import envPaths from "env-paths";

// This file runs from src/platform/ under the tests and from the flat dist/ everywhere else.
const root = fileURLToPath(new URL(import.meta.url.endsWith(".ts") ? "../.." : "..", import.meta.url));

export function packageFile(...parts: string[]): string {
  return join(root, ...parts);
}

/** Holds runs, logins, approvals and memory. */
export function stateDir(): string {
  return resolve(process.env.TOOLHELM_HOME || envPaths("toolhelm", { suffix: "" }).data);
}

/** The state that belongs to the project whose config is in `dir`. */
export function projectStateDir(dir: string): string {
  return join(stateDir(), "projects", `${basename(dir).replace(/[^\w-]/g, "_")}-${digest(dir)}`);
}

/** A short, stable name for any text. */
export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
