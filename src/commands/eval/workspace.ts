// A trial's own folder, and the config turned so that its servers work only there.
import { constants, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { cp, lstat, rename, rm } from "node:fs/promises";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { scriptsOf, withoutFlag } from "../../config/code.ts";
import { loadConfig } from "../../config/load.ts";
import type { ServerSettings } from "../../config/schema.ts";
import type { Config, ServerConfig, StdioLaunch } from "../../config/types.ts";
import { withHome } from "../../config/variables.ts";
import { ToolhelmError } from "../../core/errors.ts";
import { findHome } from "../../platform/paths.ts";
import { Redactor } from "../../policy/redact.ts";
import { follow } from "../../policy/rule-links.ts";
import { copyFixture, isWithin } from "./fixture.ts";
import type { Case, Suite } from "./suite.ts";

/** Each trial has a store of its own, with this one run in it. */
export const RUN_ID = "trial";

export interface Workspace {
  /** Holds the project, the servers' state and the journal. */
  root: string;
  /** The copy of the fixture. */
  project: string;
  journal: string;
  config: Config;
  begun: boolean;
  /** Its eval can be stopped and go on, so it may be judged again. */
  resumable?: boolean;
  /** What trials may share with each other or the world, which the user should know. */
  warnings: string[];
}

/** One that has `begun` is there already, as its run has left it. */
export async function makeWorkspace(
  root: string,
  suite: Suite,
  one: Case,
  path?: string,
  begun = false,
): Promise<Workspace> {
  const project = join(root, "project");
  if (!begun) await copyFixture(one.entries, project);
  else if (existsSync(snapshotOf(root))) await copyOver(snapshotOf(root), project);
  const config = loadConfig(path, { dir: project });
  const warnings: string[] = [];
  for (const server of config.servers) {
    const { launch, name } = server;
    if (launch.transport !== "stdio") {
      warnings.push(
        `The server "${name}" is reached over HTTP: all trials share it, and what they do there is real.`,
      );
      continue;
    }
    launch.env = { ...launch.env, TOOLHELM_HOME: join(root, "state") };
    if (server.builtin === "memory") giveMemory(launch, root, name, begun ? [] : one.memory);
    warnings.push(...checkReach(server, launch, root, suite, config));
  }
  return { root, project, journal: join(root, `${RUN_ID}.jsonl`), config, begun, warnings };
}

/** The project as its run left it, from before a command could change it until the verdict is kept. */
export const snapshotOf = (root: string) => join(root, "as-left");

export async function takeSnapshot({ root, project }: Workspace): Promise<void> {
  const snapshot = snapshotOf(root);
  if (existsSync(snapshot) || !existsSync(project)) return;
  await copyOver(project, `${snapshot}.tmp`);
  await rename(`${snapshot}.tmp`, snapshot);
}

async function copyOver(from: string, to: string): Promise<void> {
  await rm(to, { recursive: true, force: true, maxRetries: 3 });
  await cp(from, to, {
    recursive: true,
    verbatimSymlinks: true,
    preserveTimestamps: true,
    mode: constants.COPYFILE_FICLONE,
    filter: (path) => lstat(path).then((entry) => !entry.isSocket() && !entry.isFIFO()),
  });
}

/** A memory folder inside the fixture has been copied with it. Any other is swapped for a new one. */
function giveMemory(launch: StdioLaunch, root: string, name: string, notes: string[] = []): void {
  const [script = "", named] = launch.args;
  const copied = named && isWithin(join(root, "project"), resolve(launch.cwd, named));
  // Servers that name no folder share one, as they do in a real run.
  const fresh = join(root, "memory", named ? encodeURIComponent(name) : "");
  const folder = copied ? resolve(launch.cwd, named) : fresh;
  launch.args = [script, folder];
  if (notes.length === 0) return;
  mkdirSync(folder, { recursive: true });
  const items = notes.map((note) => `- ${note.trim().replace(/\r?\n/g, "\n  ")}\n`);
  writeFileSync(join(folder, "notes.md"), `\n${items.join("")}`, { flag: "a" });
}

/** Refuses a server that is pointed at the user's real files. Gives a warning for any other path outside. */
function checkReach(server: ServerConfig, launch: StdioLaunch, root: string, suite: Suite, config: Config) {
  const real = (path: string) => follow(resolve(launch.cwd, path)) ?? path;
  const places = [
    ...suite.cases.flatMap(({ fixture }) => (fixture ? [[fixture, "the original fixture"] as const] : [])),
    [dirname(config.path ?? config.dir), "your real project"] as const,
    [suite.dir, "the suite's own folder"] as const,
    [process.cwd(), "the folder that you are in"] as const,
    // Everything is within the top folder, where a container often starts.
  ].filter(([place]) => place !== dirname(place));
  const redactor = new Redactor(config.secrets);
  return pathsOf(server, launch).flatMap((given) => {
    const path = real(given);
    if (isWithin(root, path) || suite.outside?.some((allowed) => isWithin(real(allowed), path))) return [];
    const hit = places.find(([place]) => isWithin(real(place), path) || isWithin(path, real(place)));
    const what = redactor.clean(`The server "${server.name}" is given ${path}, which`);
    const fix =
      'Write the path relative to the project, such as "." or "${workspaceFolder}/data", and check any variable in it. If trials may use the real one, list it under "outside" in the suite.';
    if (hit) throw new ToolhelmError("config", `${what} would let a trial change ${hit[1]}. ${fix}`);
    if (server.builtin || path === launch.cwd || isWithin(findHome() ?? root, path))
      throw new ToolhelmError("config", `${what} is outside the trial's copy of the fixture. ${fix}`);
    return `${what} is outside the trial's folder: all trials share it, and changes to it are real.`;
  });
}

/** Every place that the config points a server at, bar its own code. */
function pathsOf(server: ServerConfig, { command, args, env, cwd }: StdioLaunch): string[] {
  // An argument may be a shell line or a list, with paths inside it.
  const wordsOf = (text: string) =>
    isAbsolute(withHome(withoutFlag(text)))
      ? text
      : text.split(/[\s"',;]+/).filter((word) => !/^\/+$/.test(word));
  const words = args.flatMap(wordsOf);
  const code = scriptsOf({ command, args: words } as ServerSettings, cwd);
  const settings = Object.entries(env).filter(
    ([name, value]) => !name.startsWith("TOOLHELM_") && !(name.endsWith("PATH") && value.includes(delimiter)),
  );
  const paths = [
    ...words.filter((_, i) => !code.has(i)).map(withoutFlag),
    ...settings.map(([, value]) => value),
  ]
    .map((word) => withHome(word.replace(/^(file|sqlite3?):(\/\/)?/, "")))
    .filter((word) => isAbsolute(word) || /(^|[/\\])\.\.([/\\]|$)/.test(word));
  return [cwd, ...paths, ...(server.roots ?? []), ...(server.sandbox?.write ?? [])];
}
