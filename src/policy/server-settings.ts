// The settings that say what a server works on, in a form that a rotated secret leaves as it was.
import { realpathSync, statSync } from "node:fs";
import { nameOf } from "../config/document.ts";
import { modeOf } from "../config/secrets.ts";
import type { ServerConfig } from "../config/types.ts";
import { resolvePath } from "../config/variables.ts";
import { launchesContainer, serverEnvironment } from "../mcp/stdio/environment.ts";
import { type Redactor, withoutMarks } from "./redact.ts";

/** These say how a server works, and not what on. */
const INCIDENTAL_VARIABLE =
  /^(TOOLHELM_(?!PROJECT$).*|PATH|DEBUG|(.*_)?LOG(_?LEVEL)?|(NO|FORCE)_COLOR|(HTTPS?|ALL|NO)_PROXY)$/i;
/** A container launcher inherits these, which choose the machine that the server runs on. */
const DAEMON_VARIABLE =
  /^(DOCKER_(HOST|CONTEXT)|CONTAINER_(HOST|CONNECTION)|CONTAINERD_(ADDRESS|NAMESPACE))$/;
const INCIDENTAL_HEADER = /^(authorization|user-agent|trace(parent|state)|x-(request|correlation)-id)$/i;
const NO_LOGIN = /^(?!authorization$)/i;

export function settingsOf(server: ServerConfig, redactor: Redactor): [name: string, text: string][] {
  return textsOf(server).map(([name, text]) => [name, withoutMarks(redactor.clean(text)) + modeOf(text)]);
}

/** What decides a server's target, by setting. Each text has its name in it, which may show it to be a secret. */
function textsOf(server: ServerConfig): [string, string][] {
  const { launch, builtin, module, roots } = server;
  const named = (group: string, values: NodeJS.Dict<string>, incidental: RegExp) =>
    Object.entries(values)
      .filter(([name]) => !incidental.test(name))
      .map(([name, value]): [string, string] => [nameOf([group, name]), `${name}=${value}`]);
  const common: [string, string][] = roots ? [["roots", JSON.stringify(roots)]] : [];
  if (launch.transport !== "stdio") {
    // Of a login, only whether its key is for test or live data says where the server points.
    const modes = named("headers", launch.headers, NO_LOGIN).filter(([, text]) => modeOf(text));
    return [
      ...common,
      ["url", launch.url],
      ...named("headers", launch.headers, INCIDENTAL_HEADER),
      ...modes.map(([name, text]): [string, string] => [name, modeOf(text)]),
    ];
  }

  const args = argsOf(server);
  const inherited = launchesContainer(launch.command) ? serverEnvironment({}, launch.command) : {};
  const daemon = Object.entries(inherited).filter(([name]) => DAEMON_VARIABLE.test(name));
  const flagBefore = (at: number) => (args[at - 1]?.startsWith("--") ? `${args[at - 1]} ` : "");
  return [
    ...common,
    builtin ? ["builtin", builtin] : module ? ["module", launch.args[1] ?? ""] : ["command", launch.command],
    ["cwd", launch.cwd],
    ...args.map((arg, at): [string, string] => [nameOf(["args", at]), flagBefore(at) + arg]),
    ...named("env", { ...Object.fromEntries(daemon), ...launch.env }, INCIDENTAL_VARIABLE),
  ];
}

/** Less the paths of Node and toolhelm, which an upgrade changes. */
function argsOf({ launch, builtin, module }: ServerConfig): string[] {
  return launch.transport === "stdio" ? launch.args.slice(builtin ? 1 : module ? 2 : 0) : [];
}

/** Where the folders that a server is given really are, by setting, since a link can be pointed elsewhere. */
export function foldersOf(server: ServerConfig): [name: string, path: string][] {
  const { launch, builtin } = server;
  if (launch.transport !== "stdio") return [];
  const given = argsOf(server).map((arg, at): [string, string] => [nameOf(["args", at]), arg]);
  if (builtin === "files" && given.length === 0) given.push(["cwd", "."]);
  return given.flatMap(([name, arg]): [string, string][] => {
    const path = resolvePath(launch.cwd, arg);
    try {
      return statSync(path, { throwIfNoEntry: false })?.isDirectory()
        ? [[name, realpathSync.native(path)]]
        : [];
    } catch {
      // Most arguments are no paths.
      return [];
    }
  });
}
