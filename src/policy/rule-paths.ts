// Matching a path against a pattern by the place that it leads to, however it is spelled.
import { statSync } from "node:fs";
import { isAbsolute, join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { withoutFlag } from "../config/code.ts";
import type { ServerConfig } from "../config/types.ts";
import { withHome } from "../config/variables.ts";
import { matchesGlob } from "../core/text.ts";
import { follow } from "./rule-links.ts";

/** Where a server's relative paths may start. */
export interface Ground {
  /** Its folder arguments, or else where it runs. */
  likely: string[];
  /** Those, and any other folder that it might use. */
  possible: string[];
  /** Whether its files are this machine's. */
  local: boolean;
}

// Stands for a remote server's folder, which nobody here knows.
const UNKNOWN = resolve("/\u0001/\u0001");

export function groundOf({ launch, roots = [] }: ServerConfig): Ground {
  if (launch.transport !== "stdio") return { likely: [UNKNOWN], possible: [UNKNOWN, ...roots], local: false };
  const folders = launch.args
    .map(withoutFlag)
    .filter(Boolean)
    .map((arg) => resolve(launch.cwd, withHome(arg)))
    .filter(isFolder);
  const likely = folders.length > 0 ? folders : [launch.cwd];
  return { likely, possible: [...new Set([...likely, launch.cwd, ...roots])], local: true };
}

/** True only if every place that the path could lead to is within the pattern. */
export function surelyPath(pattern: string, text: string, ground: Ground): boolean {
  // Servers differ over these: some trim or unquote, some take a backslash or %2e%2e as a step up.
  if (/^$|^[\s"']|\s$|\p{Cc}|^~[^/\\]|^\$|^(?!file:)[a-z][\w+.-]+:\//iu.test(text)) {
    return false;
  }
  if (/%2[ef]|%5c/i.test(text) || (sep === "/" && /\.\.\\|\\\.\./.test(text))) return false;
  const path = plain(text);
  if (path === undefined) return false;
  const areas = ground.likely.map((base) => area(pattern, base, ground));
  return ground.likely
    .flatMap((base) => places(path, base, ground))
    .every((place) => place !== undefined && areas.some(({ real, glob }) => within(real, glob, place)));
}

/**
 * True if any reading of the text is within the pattern, or is the folder that the pattern opens.
 * `isPath` says that the text is known to be a path, so that whatever cannot be told counts as a match.
 */
export function possiblyPath(pattern: string, text: string, ground: Ground, isPath: boolean): boolean {
  const tidy = text.trim().replace(/^["']|["']$/g, "");
  const readings = new Set([text, ...[text, tidy, tidy.replaceAll("\\", "/")].map(plain)]);
  if (readings.delete(undefined) && isPath) return true;
  if (isPath && !ground.local && isAbsolute(pattern) && !isAbsolute(tidy)) return true;
  // Some servers take /a to mean the a in their own folder.
  if (isAbsolute(tidy)) readings.add(`.${tidy}`);
  const areas = ground.possible.map((base) => area(pattern, base, ground));
  const anywhere = isPath && (pattern.startsWith("*") || (!ground.local && !isAbsolute(pattern)));
  const tail = pattern.startsWith("*") ? pattern : join("*", pattern.replace(/^~[/\\]/, ""));
  const loose = fold(slashed(tail).replace(/\/$/, "/*"));
  const hits = (place: string) =>
    (anywhere && matchesGlob(loose, place)) ||
    areas.some(({ real, written, glob }) =>
      [real, written].some((dir) => within(fold(dir), fold(glob), place)),
    );
  return [...readings].some((path = "") =>
    ground.possible
      .flatMap((base) => [slashed(resolve(base, path)), ...places(path, base, ground)])
      .some((place) => place === undefined || hits(fold(place)) || hits(`${fold(place)}/`)),
  );
}

/** The places that `possiblyPath` finds for a local server's real paths, as globs. */
export function globsOf(pattern: string, ground: Ground): string[] {
  const below = ground.possible.flatMap((base) => {
    const { real, written, glob } = area(pattern, base, ground);
    return [real, written].map((dir) => (glob ? `${dir.replace(/\/$/, "")}/${glob}` : dir));
  });
  return [...new Set(pattern.startsWith("*") ? [...below, slashed(pattern).replace(/\/$/, "/*")] : below)];
}

/** Some file systems tell apart neither letter case nor the two ways to write an accent. */
export function fold(text: string): string {
  return text.normalize("NFC").toUpperCase().toLowerCase().replaceAll("ς", "σ");
}

/** A pattern as a fixed place, in which * is no wildcard, and a glob for what lies below it. */
function area(pattern: string, base: string, ground: Ground) {
  const path = slashed(plain(pattern) ?? pattern).replace(/\/$/, "/*");
  const star = path.indexOf("*");
  const cut = star < 0 ? path.length : path.lastIndexOf("/", star) + 1;
  const written = resolve(base, path.slice(0, cut));
  const real = (ground.local && follow(written)) || written;
  return {
    written: slashed(written),
    real: slashed(real),
    glob: path.slice(cut).replace(/\/(\.?\/)+/g, "/"),
  };
}

function within(fixed: string, glob: string, place: string): boolean {
  if (glob === "") return place === fixed;
  const folder = fixed.endsWith("/") ? fixed : `${fixed}/`;
  return place.startsWith(folder) && matchesGlob(glob, place.slice(folder.length));
}

/** link/.. leads to one place if the server tidies the path first, and to another if the system reads it. */
function places(path: string, base: string, ground: Ground): (string | undefined)[] {
  const tidied = resolve(base, path);
  if (!ground.local) return [slashed(tidied)];
  const spellings = path.includes("..") ? [tidied, isAbsolute(path) ? path : base + sep + path] : [tidied];
  return spellings.map(follow).map((place) => place && slashed(place));
}

/** The path that a file: URL or ~ stands for. */
function plain(text: string): string | undefined {
  if (!/^file:/i.test(text)) return withHome(text);
  try {
    return fileURLToPath(text);
  } catch {
    return undefined;
  }
}

function slashed(path: string): string {
  return path.replaceAll(sep, "/");
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
