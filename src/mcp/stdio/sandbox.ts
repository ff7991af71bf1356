// Starts a server under @anthropic-ai/sandbox-runtime, each in a runtime process of its own.
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { ServerConfig, StdioLaunch } from "../../config/types.ts";
import { resolveOptional } from "../../platform/optional.ts";
import { StdioLink } from "./link.ts";
import { closedFolders, filesystemRules, findProgram, isBuiltin, isInside } from "./sandbox-paths.ts";

type Sandbox = NonNullable<ServerConfig["sandbox"]>;

const RUNTIME = "@anthropic-ai/sandbox-runtime";
const LINUX_TOOLS = { bwrap: "bubblewrap", socat: "socat", rg: "ripgrep" };

/** Throws, and starts nothing, where the server cannot be confined. */
export function startConfined(launch: StdioLaunch, sandbox: Sandbox): StdioLink {
  if (process.platform !== "linux" && process.platform !== "darwin") {
    throw new Error('"sandbox" works only on Linux and macOS, so the server was not started.');
  }
  const runtime = dirname(dirname(resolveOptional(RUNTIME, '"sandbox"', `${RUNTIME}@0.0.78`)));
  const missing = Object.entries(LINUX_TOOLS).filter(([program]) => !findProgram(program, process.env.PATH));
  if (process.platform === "linux" && missing.length > 0) {
    const packages = missing.map(([, name]) => name).join(" ");
    throw new Error(`"sandbox" needs programs that are not installed. On Debian: apt install ${packages}`);
  }
  const filesystem = filesystemRules(launch, sandbox);

  // The runtime leaves placeholder dotfiles where it is started, so it is started in a folder of ours.
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "toolhelm-")));
  // The server can make its temporary files impossible to remove, which is no reason to fail.
  const cleanUp = () => rm(scratch, { recursive: true, force: true }).catch(() => {});
  try {
    const temp = join(scratch, "tmp");
    mkdirSync(temp);
    filesystem.allowWrite.push(temp);
    filesystem.allowRead.push(join(runtime, "vendor"));
    const settings = join(scratch, "settings.json");
    // The built-in servers show that they hold a lock with a Unix socket, which others may not open.
    const allowAllUnixSockets = isBuiltin(launch);
    const network = { allowedDomains: sandbox.network, deniedDomains: [], allowAllUnixSockets };
    const open = [...filesystem.allowRead, ...filesystem.allowWrite];
    if (process.platform === "linux") {
      // Links are made again inside, since the runtime would drop some and turn others into plain files.
      filesystem.allowRead = filesystem.allowRead.filter((path) => !isLinked(path));
      filesystem.allowWrite = filesystem.allowWrite.filter((path) => !isLinked(path));
      // The runtime mounts what is read over what is written. Closing a path has it mounted once more, on top.
      const isCovered = (path: string) =>
        filesystem.allowRead.some((read) => read !== path && isInside(path, read));
      filesystem.denyRead.push(...filesystem.allowWrite.filter(isCovered));
    }
    writeFileSync(settings, JSON.stringify({ filesystem, network }));
    const { script, env } = entry(launch, sandbox, open);
    const args = [join(runtime, "dist", "cli.js"), "--settings", settings, "-c", script];
    // The runtime's own sockets go in a folder that the server can see, and that is removed with it.
    const temps = { TMPDIR: temp, CLAUDE_CODE_TMPDIR: temp };
    return new StdioLink(
      { ...launch, command: process.execPath, args, env: { ...env, ...temps }, cwd: scratch },
      cleanUp,
    );
  } catch (error) {
    void cleanUp();
    throw error;
  }
}

/** The shell text that runs inside the sandbox, and the environment to start the runtime with. */
function entry({ command, args, env: own, cwd }: StdioLaunch, { network }: Sandbox, open: string[]) {
  const env: Record<string, string> = { NODE_USE_ENV_PROXY: "1" };
  const steps: string[] = [];
  // Every connection leaves through the runtime's proxy, which programs skip for local addresses.
  const local = (host: string) => /^localhost\b/.test(host) || isIP(host.replace(/:\d+$/, ""));
  if (network.some(local)) steps.push("unset NO_PROXY no_proxy");
  // NODE_OPTIONS, LD_PRELOAD and their like would act on the runtime, outside the sandbox. So variables
  // travel under other names, and take their own once inside. Proxy settings are for the runtime.
  for (const [index, [name, value]] of Object.entries(own).entries()) {
    if (/^[a-z_]\w*$/i.test(name) && !/^(https?|all|no)_proxy$/i.test(name)) {
      env[`TOOLHELM_ENV_${index}`] = value;
      steps.push(`export ${name}="$TOOLHELM_ENV_${index}"`, `unset TOOLHELM_ENV_${index}`);
    } else env[name] = value;
  }
  const linux = process.platform === "linux";
  const folder = realpathSync(cwd);
  // Root would keep its right to ignore file modes, and with it those set on closed folders.
  const setpriv = linux && process.getuid?.() === 0 && findProgram("setpriv", "/usr/bin:/bin");
  const words = [
    ...(setpriv ? [setpriv, "--bounding-set=-all", "--inh-caps=-all", "--"] : []),
    command,
    ...args,
  ];
  const script = [`cd ${quote(folder)}`, ...steps, `exec ${words.map(quote).join(" ")}`].join(" && ");
  return { env, script: linux ? `${furnish(folder, open)}; ${script}` : script };
}

/**
 * On Linux a closed folder is replaced by an empty one in memory. This puts back the links to open paths,
 * and then makes those folders read-only: a write there would seem to succeed and be lost.
 */
function furnish(cwd: string, open: string[]): string {
  const links = open
    .filter(isLinked)
    .sort((a, b) => a.length - b.length)
    .map((path) => {
      const [folder, target, name] = [dirname(path), realpathSync(path), path].map(quote);
      return `test -e ${name} || { mkdir -p ${folder} && ln -s ${target} ${name}; }`;
    });
  const lock = `chmod a-w ${closedFolders(cwd, open).map(quote).join(" ")}`;
  return `{ ${[...links, `mkdir -p ${quote(cwd)}`, lock].join("; ")}; } 2>/dev/null`;
}

function isLinked(path: string): boolean {
  return realpathSync(path) !== path;
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
