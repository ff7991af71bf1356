// What a confined server may read and write: what it was given, and what it needs in order to run.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve, sep } from "node:path";
import type { StdioLaunch } from "../../config/types.ts";
import { resolvePath } from "../../config/variables.ts";
import { makePrivateDir } from "../../platform/files.ts";
import { packageFile, projectStateDir } from "../../platform/paths.ts";
import { canWrite, findStateDir } from "../../platform/spare-state.ts";
import { undoRoot } from "../../undo/logs.ts";

const SYSTEM = [
  "/bin /etc /lib /lib32 /lib64 /libx32 /sbin /usr /nix/store",
  "/System /Library /dev /opt/homebrew /private/etc /private/var/db/timezone /private/var/select",
].flatMap((paths) => paths.split(" "));

/** Files in a writable folder that other programs run, unconfined. */
const RUN_BY_OTHERS = [
  ".git/hooks .git/config .gitconfig .gitmodules .bashrc .bash_profile .profile .zshrc .zprofile",
  ".vscode .idea .mcp.json agent.config.json .env",
].flatMap((names) => names.split(" "));

interface Paths {
  read: string[];
  write: string[];
}

export function filesystemRules(launch: StdioLaunch, listed: Paths) {
  const { read, write } = withOwnFolder(launch, listed);
  for (const path of [...read, ...write]) {
    // The runtime reads these as patterns, and would open other paths than the one that was meant.
    if (/[*?[\]]/.test(path))
      throw new Error(`The sandbox path ${path} cannot hold *, ?, [ or ]. Name a folder.`);
  }
  const absent = read.find((path) => !existsSync(path));
  if (absent)
    throw new Error(`The sandbox path ${absent} does not exist. Create it, or take it out of "read".`);
  const writable = [...write, ...ownState(launch)];
  for (const path of writable) if (!existsSync(path)) makePrivateDir(path);
  // Logins, approvals and runs stay closed, also those that are made while the server runs.
  const closed: string[] = [findStateDir() ?? [], JSON.parse(launch.env.TOOLHELM_PRIVATE ?? "[]")].flat();
  for (const path of closed.filter(canWrite)) makePrivateDir(path);
  const guarded: string[] = JSON.parse(launch.env.TOOLHELM_PROTECTED ?? "[]");
  const runByOthers = write.flatMap((folder) => RUN_BY_OTHERS.map((name) => join(folder, name)));
  return {
    denyRead: ["/", ...present(closed)],
    allowRead: present([...SYSTEM, ...programFiles(launch), ...read]),
    allowWrite: present(writable),
    // The runtime opens /tmp/claude to every sandbox, through which servers could reach each other.
    denyWrite: present([...runByOthers, ...guarded, "/tmp/claude"]),
  };
}

export function findProgram(command: string, searchPath = ""): string | undefined {
  const candidates = command.includes(sep)
    ? [command]
    : searchPath.split(delimiter).map((dir) => resolve(dir, command));
  return candidates.find(isFile);
}

/** The closed folders that still show inside the sandbox: those at the top, and those that lead somewhere. */
export function closedFolders(cwd: string, open: string[]): string[] {
  const top = readdirSync("/").filter((name) => !["dev", "proc", "sys"].includes(name));
  const shown = present([...top.map((name) => `/${name}`), cwd, ...[cwd, ...open].flatMap(ancestors)]);
  return shown.filter((folder) => !open.some((path) => isInside(realpathSync(folder), path)));
}

export function isInside(path: string, folder: string): boolean {
  return join(path, sep).startsWith(join(folder, sep));
}

/** Node, the command, the script that it is given, and the packages that those can import. */
function programFiles({ command, args, env, cwd }: StdioLaunch): string[] {
  const program = findProgram(command, env.PATH ?? process.env.PATH);
  const [first = "", second = ""] = args;
  const scripts = first === packageFile("dist", "module-host.js") ? [first, second] : [first];
  const files = [process.execPath, program ?? "", ...scripts.map((arg) => resolve(cwd, arg))].filter(isFile);
  const own = isInside(first, packageFile("dist")) ? [packageFile("dist"), packageFile("package.json")] : [];
  const packages = present(files)
    .flatMap(ancestors)
    .map((folder) => join(folder, "node_modules"));
  return [...files, ...own, ...packages];
}

function ancestors(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [folder, ...ancestors(folder)];
}

export function isBuiltin({ args }: StdioLaunch): boolean {
  return ["files", "memory"].some((name) => args[0] === packageFile("dist", `builtin-${name}.js`));
}

/** A built-in server gets the folder that it is given. Lists that touch that folder say how much of it may be written. */
function withOwnFolder(launch: StdioLaunch, { read, write }: Paths): Paths {
  if (!isBuiltin(launch)) return { read, write };
  const isFiles = launch.args[0] === packageFile("dist", "builtin-files.js");
  const given = launch.args[1] || (isFiles && ".");
  if (!given) return { read, write };
  const folder = resolvePath(launch.cwd, given);
  // The files server says so itself, whereas a folder for notes is made.
  if (isFiles && !existsSync(folder)) return { read, write };
  const real = (path: string) => (existsSync(path) ? realpathSync(path) : path);
  const touches = (path: string) => isInside(real(path), real(folder)) || isInside(real(folder), real(path));
  if ([...read, ...write].some(touches)) return { read: [...read, ...present([folder])], write };
  return { read, write: [...write, folder] };
}

/** The built-in servers keep old bytes for undo. Notes are in the project's state, unless they are given a folder. */
function ownState(launch: StdioLaunch): string[] {
  if (!isBuiltin(launch)) return [];
  const { args, env, cwd } = launch;
  const usual = args.length === 1 && args[0] === packageFile("dist", "builtin-memory.js");
  const notes = usual ? [join(projectStateDir(env.TOOLHELM_PROJECT ?? cwd), "memory")] : [];
  return [undoRoot(env.TOOLHELM_STORE ?? env.TOOLHELM_HOME), ...notes];
}

/** Those that exist, each under its own name and its real one. */
function present(paths: string[]): string[] {
  return [...new Set(paths.filter(existsSync).flatMap((path) => [path, realpathSync(path)]))];
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
