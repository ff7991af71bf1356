// Where the package's own files and the user's stored state live.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ToolhelmError } from "../core/errors.ts";
import { sha256 } from "./sha256.ts";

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

/** A container's user often has none. */
export function findHome(): string | undefined {
  try {
    return homedir() || undefined;
  } catch {
    return undefined;
  }
}

export function homeDir(advice = "Set HOME."): string {
  const home = findHome();
  if (home) return home;
  throw new ToolhelmError("config", `There is no home folder. ${advice}`);
}

/** Holds runs, logins, approvals and memory. */
export function stateDir(): string {
  const { TOOLHELM_HOME, LOCALAPPDATA, XDG_DATA_HOME } = process.env;
  if (TOOLHELM_HOME) return resolve(TOOLHELM_HOME);
  const home = (path: string) => join(homeDir("Set HOME, or TOOLHELM_HOME to a folder for the runs."), path);
  if (process.platform === "win32") return resolve(LOCALAPPDATA || home("AppData/Local"), "toolhelm", "Data");
  if (process.platform === "darwin") return resolve(home("Library/Application Support"), "toolhelm");
  return resolve(XDG_DATA_HOME || home(".local/share"), "toolhelm");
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
  return sha256(text).slice(0, 16);
}
