// Respells the entries of hosts that have a format of their own, in the form that most hosts share.
import { dirname } from "node:path";
import { isObject, type JsonObject } from "../../core/json.ts";
import { inputVariable, literal, mapStrings, resolvePath } from "../variables.ts";
import { type Host, objectAt, textOf } from "./hosts.ts";

export interface Context {
  host: Host;
  file: string;
  /** The whole file. */
  root: JsonObject;
  /** The folder that its relative paths start from. */
  home: string;
  warn(message: string): void;
}

const SPELLINGS: Partial<Record<Host, (entry: JsonObject, context: Context) => JsonObject>> = {
  "Claude Code": claudeCode,
  Cline: cline,
  Codex: codex,
  "Gemini CLI": gemini,
  opencode,
  Zed: zed,
};

/** Its variables come out as toolhelm's too. */
export function respell(entry: JsonObject, context: Context): JsonObject {
  const server = (SPELLINGS[context.host] ?? withInputs)(entry, context);
  return Object.fromEntries(Object.entries(server).filter(([, value]) => value !== undefined));
}

function inputsOf(root: JsonObject): JsonObject[] {
  return [root.inputs, objectAt(root, "mcp").inputs].flat().filter(isObject);
}

/** The variables that a VS Code file marks as passwords. */
export function passwordsOf(root: JsonObject): string[] {
  return inputsOf(root)
    .filter(({ password }) => password)
    .map(({ id }) => inputVariable(textOf(id)));
}

function withInputs(entry: JsonObject, { root }: Context): JsonObject {
  return mapStrings(entry, (text) =>
    text.replace(/\$\{input:([^{}:]+)\}/g, (whole, id: string) => {
      const fallback = inputsOf(root).find((input) => input.id === id)?.default;
      return typeof fallback === "string" ? `\${input:${id}:-${fallback}}` : whole;
    }),
  );
}

/** Adds to a map of names, unless it is no map, which the schema complains of later. */
function merged(given: unknown, more: JsonObject): unknown {
  if (Object.keys(more).length === 0) return given;
  return isObject(given ?? {}) ? { ...more, ...objectAt(given) } : given;
}

function claudeCode(entry: JsonObject, { file }: Context): JsonObject {
  const project = `\${workspaceFolder}`;
  const server = mapStrings(entry, (text) =>
    text.replace(/(?<!\$)\$\{CLAUDE_(PROJECT_DIR|PLUGIN_ROOT)(?::-[^{}]*)?\}/g, (_, name) =>
      name === "PROJECT_DIR" ? project : literal(dirname(file)),
    ),
  );
  return server.command ? { ...server, env: merged(server.env, { CLAUDE_PROJECT_DIR: project }) } : server;
}

function cline({ transportType, ...server }: JsonObject): JsonObject {
  return { type: transportType, ...server };
}

function gemini(entry: JsonObject): JsonObject {
  return mapStrings(entry, (text) => {
    const braced = text.replace(/\$([A-Za-z_]\w*)/g, "$${$1}");
    return process.platform === "win32" ? braced.replace(/%([A-Za-z_]\w{2,})%/g, "$${$1}") : braced;
  });
}

function opencode(entry: JsonObject, { file, root, home }: Context): JsonObject {
  // A file is found from the config's own folder, which need not be the project's.
  const pathOf = (path: string) => (dirname(file) === home ? path : resolvePath(dirname(file), path));
  const { type, command, environment, ...server } = mapStrings(entry, (text) =>
    text.replace(/\$?\{(env|file):([^{}]+)\}|\$\{/g, (_, kind?: string, name = "") => {
      if (!kind) return "$${";
      return kind === "env" ? `\${${name}}` : `\${file:${pathOf(name)}}`;
    }),
  );
  return {
    ...(Array.isArray(command) ? { command: command[0], args: command.slice(1) } : { command }),
    env: environment,
    timeout: objectAt(root, "experimental").mcp_timeout,
    ...server,
  };
}

function zed(entry: JsonObject, { root }: Context): JsonObject {
  const { command, remote, settings, ...server } = mapStrings(entry, literal);
  // In older files, the program and its arguments are one object.
  const { path, ...nested } = isObject(command) ? command : { path: command };
  return { command: path, timeout: root.context_server_timeout, ...nested, ...server };
}

function codex(entry: JsonObject, { warn }: Context): JsonObject {
  const {
    env_vars,
    http_headers,
    env_http_headers,
    bearer_token_env_var: token,
    startup_timeout_sec,
    startup_timeout_ms: startMs,
    tool_timeout_sec,
    enabled_tools,
    disabled_tools,
    scopes,
    tools,
    default_tools_approval_mode: approval,
    supports_parallel_tool_calls,
    ...server
  } = mapStrings(entry, literal);
  // Codex passes on those that are set, and an empty value is not the same as none.
  const fromVariables = (pairs: [string, unknown][]) => {
    const unset = pairs.map(([, name]) => textOf(name)).filter((name) => !process.env[name]);
    if (unset.length > 0) warn(`Not set in the environment, and so not passed on: ${unset.join(", ")}.`);
    const set = pairs.filter(([, name]) => process.env[textOf(name)]);
    return Object.fromEntries(set.map(([key, name]) => [key, `\${${name}}`]));
  };
  const names = [env_vars ?? []].flat().map((one) => textOf(isObject(one) ? one.name : one));
  const headers = {
    ...fromVariables(Object.entries(objectAt(env_http_headers))),
    ...(token !== undefined && { Authorization: `Bearer \${${token}}` }),
  };
  const modes = [approval, ...Object.values(objectAt(tools)).map((tool) => objectAt(tool).approval_mode)];
  return {
    ...server,
    env: merged(server.env, fromVariables(names.map((name) => [name, name]))),
    headers: isObject(http_headers) ? { ...http_headers, ...headers } : merged(http_headers, headers),
    oauth: merged(server.oauth, scopes === undefined ? {} : { scopes }),
    startSeconds: startup_timeout_sec ?? (typeof startMs === "number" ? startMs / 1000 : startMs),
    timeout: tool_timeout_sec,
    includeTools: enabled_tools,
    excludeTools: disabled_tools,
    autoApprove: modes.filter((mode) => mode === "approve"),
  };
}
