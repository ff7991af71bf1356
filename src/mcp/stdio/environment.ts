// The few variables that a server inherits. Anything else, keys above all, must be given in its `env`.
import { basename } from "node:path";
import type { StdioLaunch } from "../../config/types.ts";

const INHERITED = new Set(
  [
    "HOME LOGNAME PATH SHELL TERM USER",
    "LANG LANGUAGE TZ",
    "TMPDIR TEMP TMP",
    // How many served agents stand above this process.
    "TOOLHELM_DEPTH",
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY",
    "NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE",
    "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR DISPLAY WAYLAND_DISPLAY",
    "APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA",
    "PROGRAMFILES PROGRAMFILES(X86) SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR",
  ].flatMap((names) => names.split(" ")),
);

const CONTAINERS = /^(docker|docker-compose|podman|nerdctl)$/;

/** Programs that only start the server, and the settings that tell them where from. */
const LAUNCHERS: [program: RegExp, settings: RegExp][] = [
  // A container sees none of its launcher's variables.
  [CONTAINERS, /^(DOCKER_|PODMAN_|CONTAINERS?_|CONTAINERD_|SSH_AUTH_SOCK$)/],
  // These pass theirs on to the server, so their tokens are left out.
  [/^(npx|npm|pnpm|pnpx|bunx)$/, /^NPM_CONFIG_(REGISTRY|USERCONFIG|CACHE|CAFILE|OFFLINE|PREFER_OFFLINE)$/],
  [
    /^(uv|uvx)$/,
    /^UV_(CACHE_DIR|CONFIG_FILE|DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL|NATIVE_TLS|OFFLINE|PYTHON_INSTALL_DIR|TOOL_DIR)$/,
  ],
];

const programOf = (command: string) => basename(command).replace(/\.(exe|cmd)$/i, "");

export const launchesContainer = (command: string) => CONTAINERS.test(programOf(command));

export function serverEnvironment(own: Record<string, string>, command = ""): NodeJS.ProcessEnv {
  // Windows ignores case, so an inherited Path would compete with the server's own PATH.
  const replaced = new Set(process.platform === "win32" ? Object.keys(own).map((n) => n.toUpperCase()) : []);
  const basic = Object.entries(process.env).filter(([name, value]) => {
    const upper = name.toUpperCase();
    const setting = isSettingOf(command, upper) && !hasLogin(command, value);
    return (INHERITED.has(upper) || name.startsWith("LC_") || setting) && !replaced.has(upper);
  });
  return { ...Object.fromEntries(basic), ...own };
}

function isSettingOf(command: string, name: string): boolean {
  return LAUNCHERS.some(([program, settings]) => program.test(programOf(command)) && settings.test(name));
}

/** Whether a setting would show the server a registry's password. */
function hasLogin(command: string, value = ""): boolean {
  return !launchesContainer(command) && /:\/\/[^/\s]*@/.test(value);
}

/** A warning for each of the host's variables that the command would use, and does not get. */
export function droppedVariables({ command, args, env }: StdioLaunch): string[] {
  const forwarded = args.map((arg, i) =>
    /^(-e|--env)$/.test(args[i - 1] ?? "") ? arg : /^(?:-e=?|--env=)(\w+)$/.exec(arg)?.[1],
  );
  const isWanted = (name: string) =>
    isSettingOf(command, name.toUpperCase()) || (launchesContainer(command) && forwarded.includes(name));
  const given = serverEnvironment(env, command);
  return Object.keys(process.env)
    .filter((name) => isWanted(name) && !(name in given))
    .map(
      (name) =>
        `${programOf(command)} does not get ${name} from your environment. To pass it on, add "${name}": "\${${name}}" to "env".`,
    );
}
