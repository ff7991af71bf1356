// Starts a server under @anthropic-ai/sandbox-runtime, each in a runtime process of its own.
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { ServerConfig, StdioLaunch } from "../../config/types.ts";
import { resolveOptional } from "../../platform/optional.ts";
import { StdioLink } from "./link.ts";
import { filesystemRules, findProgram, isInside } from "./sandbox-paths.ts";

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
  if (!existsSync(launch.cwd))
    throw new Error(`Its working folder ${launch.cwd} does not exist. Check "cwd".`);
  const filesystem = filesystemRules(launch, sandbox);

  // The runtime leaves placeholder dotfiles where it is started, so it is started in a folder of ours.
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "toolhelm-")));
  const cleanUp = () => rmSync(scratch, { recursive: true, force: true });
  try {
    const temp = join(scratch, "tmp");
    mkdirSync(temp);
    filesystem.allowWrite.push(temp);
    filesystem.allowRead.push(join(runtime, "vendor"));
    const settings = join(scratch, "settings.json");
    const network = { allowedDomains: sandbox.network, deniedDomains: [] };
    writeFileSync(settings, JSON.stringify({ filesystem, network }));
    const open = [...filesystem.allowRead, ...filesystem.allowWrite];
    const { script, env } = entry(
      launch,
      sandbox,
      open.some((path) => isInside(launch.cwd, path)),
    );
    const args = [join(runtime, "dist", "cli.js"), "--settings", settings, "-c", script];
    // The runtime's own sockets go in a folder that the server can see, and that is removed with it.
    const temps = { TMPDIR: temp, CLAUDE_CODE_TMPDIR: temp };
    return new StdioLink(
      { ...launch, command: process.execPath, args, env: { ...env, ...temps }, cwd: scratch },
      cleanUp,
    );
  } catch (error) {
    cleanUp();
    throw error;
  }
}

/** The shell text that runs inside the sandbox, and the environment to start the runtime with. */
function entry({ command, args, env: own, cwd }: StdioLaunch, { network }: Sandbox, cwdIsOpen: boolean) {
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
  // On Linux a closed folder is replaced by an empty one in memory, where a write would seem to succeed.
  const standIn = process.platform === "linux" && !cwdIsOpen;
  const enter = [
    ...(standIn ? [`mkdir -p ${quote(cwd)}`, `chmod a-w ${quote(cwd)}`] : []),
    `cd ${quote(cwd)}`,
  ];
  return {
    env,
    script: [...enter, ...steps, `exec ${[command, ...args].map(quote).join(" ")}`].join(" && "),
  };
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
