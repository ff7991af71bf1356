// Which paths may be read and changed. Every tool turns its arguments into real paths here.
import { type Dirent, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { hostPaths } from "toolhelm/server";
import { findStateDir } from "../../src/platform/spare-state.ts";
import {
  credentialPaths,
  foldPath as fold,
  originalOf,
  sensitivePaths,
} from "../../src/policy/sensitive-paths.ts";
import { isStoreFolder } from "../../src/store/mark.ts";
import { isScratch } from "../../src/undo/scratch.ts";
import { withImports } from "./imports.ts";

const host = hostPaths();
const given = resolve((process.argv[2] ?? ".").replace(/^~(?=$|[/\\])/, homedir));
if (process.argv.length > 3)
  throw new Error("The files server takes one folder. Add a server for each other one.");
if (!statSync(given, { throwIfNoEntry: false })?.isDirectory()) {
  throw new Error(`The root ${given} is not a folder. Create it, or change the server's first argument.`);
}
export const root = realpathSync.native(given);

function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Whether the path is in one of these folded places, or is a copy of something that is. */
function isAmong(places: string[], path: string): boolean {
  const folded = fold(path);
  const original = join(dirname(folded), originalOf(basename(folded)));
  return places.some((place) => isWithin(place, folded) || isWithin(place, original));
}

/** Windows ignores a name's closing dots and spaces, and reads what follows a colon as a stream. */
const SECRET_NAME = /^(.*\.env|\.env[-_. \d].*|\.git)[. ]*(:.*)?$/s;
/** These are made to be committed, with no values in them. */
const TEMPLATE_NAME = /^\.env(\.\w+)?[-_.](example|sample|template)$/;
/** Users' notes, the spare state folder and a store's mark, which may be those of an agent that this server knows nothing of. */
const STATE_NAME = /^\.toolhelm-(users|store|state-\d+)[. ]*(:.*)?$/s;
export const isStateName = (name: string) => STATE_NAME.test(fold(name));
const isSecretName = (name: string) =>
  !TEMPLATE_NAME.test(name) &&
  [fold(name), originalOf(fold(name))].some((one) => SECRET_NAME.test(one) || STATE_NAME.test(one));
export const isConfigName = (name: string) => /^agent\.config\.json[. ]*(:.*)?$/s.test(fold(name));

/** Where `path` leads, even if nothing is there yet. `trail` collects every name passed on the way. */
function follow(path: string, trail: string[] = []): string {
  if (dirname(path) === path) return path;
  const entry = join(follow(dirname(path), trail), basename(path));
  if (trail.push(entry) > 2000) throw new Error("The path is too deep, or its links form a loop.");
  const stats = lstatSync(entry, { throwIfNoEntry: false });
  if (!stats) return entry;
  if (!stats.isSymbolicLink()) return realpathSync.native(entry);
  const target = readlinkSync(entry);
  // Not resolve(): a `..` in a link counts from where the name before it leads.
  return follow(isAbsolute(target) ? target : dirname(entry) + sep + target, trail);
}

/** The places that `paths` lead to, and the folders and links that they depend on to get there. */
function fence(paths: string[]) {
  const trail: string[] = [];
  const places = paths.flatMap((path) => {
    const steps: string[] = [];
    try {
      return fold(follow(resolve(path), steps));
    } catch {
      // A path that cannot be followed leads nowhere, but the way to it stays fenced.
      return [];
    } finally {
      trail.push(...steps);
    }
  });
  return { places, trail: new Set(trail.map(fold)) };
}

/** Links in the root such as `.env -> secrets.txt`, whose targets deserve what their names get. */
const links = readdirSync(root, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
const linksNamed = (test: (name: string) => boolean) =>
  links.filter(({ name }) => test(name)).map(({ name }) => join(root, name));

const hidden = fence(
  [
    findStateDir() ?? [],
    host.privatePaths,
    linksNamed(isSecretName),
    isStateName(basename(root)) || isStoreFolder(root) ? root : [],
  ].flat(),
);
// A root chosen below a hidden folder was chosen on purpose.
const hiddenPlaces = hidden.places.filter((place) => !isWithin(place, dirname(fold(root))));
let lockedFence: ReturnType<typeof fence> | undefined;
const locked = () =>
  (lockedFence ??= fence([...withImports(host.protectedPaths), ...linksNamed(isConfigName)]));

let credentialPlaces: string[] | undefined;

/** It is listed, but its content is shown only where a rule names it. A config has its servers' keys. */
export function isCredential(path: string): boolean {
  credentialPlaces ??= fence([
    ...[process.env.TOOLHELM_CONFIG ?? [], linksNamed(isConfigName)].flat(),
    // A dotfile is often a link into a folder of them, where it has another name.
    ...credentialPaths.fixed.map((name) => join(root, name)),
  ]).places.filter((place) => !isWithin(place, fold(root)));
  const original = originalOf(fold(basename(path)));
  if (isConfigName(original) || credentialPaths.find(path, root)) return true;
  return isAmong(credentialPlaces, path);
}

/** The host lets a call change such a path only where a rule names it, or a person agrees. */
export const isSensitive = (path: string) => sensitivePaths.find(path, root) !== undefined;

/** For an entry whose folder is known to be in reach. Its `kind` saves a look at the disk. */
export function isHidden(path: string, kind?: Dirent): boolean {
  const name = basename(path);
  if (isSecretName(name) || isScratch(name) || isAmong(hiddenPlaces, path)) return true;
  return kind?.isDirectory() !== false && isStoreFolder(path);
}

/** The path as the model should write it. */
export function shown(path: string): string {
  return relative(root, path).split(sep).join("/") || ".";
}

function locate(path: string, followLast: boolean): { real: string; trail: string[] } {
  if (path.length > 4096 || path.includes("\0")) throw new Error("That is not a valid path.");
  if (/^~($|[/\\])/.test(path)) throw new Error(`Write ${path} relative to the root, without ~.`);
  const outside = () => new Error(`${path} is outside the root, ${root}. Use a path inside it.`);
  const full = resolve(root, path);
  if (!isWithin(root, full) && !isWithin(given, full)) throw outside();
  const trail: string[] = [];
  const real = followLast ? follow(full, trail) : join(follow(dirname(full), trail), basename(full));
  if (!isWithin(root, real)) throw outside();
  if ([...trail, real].some((step) => isWithin(root, step) && step !== root && isHidden(step))) {
    throw new Error(`${path} is out of reach: .env files, .git and the host's state are hidden.`);
  }
  return { real, trail };
}

export function readable(path: string): string {
  return locate(path, true).real;
}

export function writable(path: string): string {
  return unlocked(path, locate(path, true));
}

/** The entry itself, not what it links to, as either end of a move. */
export function movable(path: string): string {
  const real = unlocked(path, locate(path, false));
  if (real === root) throw new Error("The root itself cannot be moved or replaced. Give the full new path.");
  if (locked().trail.has(fold(real)) || hidden.trail.has(fold(real))) {
    throw new Error(
      `${path} is protected: it holds the agent's config, a server's code or the host's state.`,
    );
  }
  return real;
}

function unlocked(path: string, { real, trail }: { real: string; trail: string[] }): string {
  const named = [...trail, real].some((step) => isConfigName(basename(step)));
  if (named || locked().places.some((place) => isWithin(place, fold(real)))) {
    throw new Error(`${path} is protected: an agent's config and its servers' code cannot be changed.`);
  }
  return real;
}
