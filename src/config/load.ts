// Reads a config and makes it ready to use, or throws every mistake in it at once.
import { dirname, resolve } from "node:path";
import { messageOf } from "../core/errors.ts";
import { canonical, isObject } from "../core/json.ts";
import { digest } from "../platform/paths.ts";
import { findStateDir } from "../platform/spare-state.ts";
import { codeOf } from "./code.ts";
import { DEFAULT_CONFIG } from "./dialects/hosts.ts";
import { translate } from "./dialects/translate.ts";
import { objectDocument, type Report, readDocument } from "./document.ts";
import { createExpander, type Expander } from "./expander.ts";
import { checkHeaders, httpLaunch, parseUrl, stdioLaunch } from "./launch.ts";
import { requirePlain } from "./plain.ts";
import { parseRule } from "./rule-syntax.ts";
import type { ConfigInput, ServerSettings, Settings } from "./schema.ts";
import type { Config, ServerConfig } from "./types.ts";
import { validate } from "./validate.ts";
import { literal, mapStrings, resolvePath, withHome, withoutHome } from "./variables.ts";

interface Project {
  dir: string;
  /** Where the config's code is: `dir`, unless the caller moved the project. */
  home: string;
  /** Files that no tool may write. */
  guarded: string[];
  /** A ~ in an argument is not the home folder. */
  literalArgs?: boolean;
}

/**
 * `source` is a path, or a config itself. `dir` is the project's folder, in place of the file's own
 * folder or the working directory; a file's modules and scripts are still found beside it.
 */
export function loadConfig(
  source: string | ConfigInput = DEFAULT_CONFIG,
  options: { dir?: string; guarded?: string[]; literalArgs?: boolean } = {},
): Config {
  const path = typeof source === "string" ? resolvePath(".", source) : undefined;
  requirePlain(source, "config");
  const document = path ? readDocument(path) : objectDocument(withLiteralSystem(source));
  const translation = translate(document, path, resolve(options.dir ?? "."));
  const { home } = translation;
  const dir = resolve(options.dir ?? home);
  const { mcpServers, $schema, ...written } = validate(translation.input, translation.report);

  const expander = createExpander(translation, dir, path ? [home, dirname(path)] : [home]);
  const settings = expander.expand(written, []);
  checkSettings(settings, written, expander.report);
  const entries = Object.entries(mcpServers)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, entry]) => {
      const server = entry.disabled
        ? expander.expandQuietly(entry)
        : expander.expand(entry, ["mcpServers", name]);
      return { name, server };
    });
  const code = entries.flatMap(({ server }) => codeOf(server, home));
  const guarded = [...new Set([path ?? [], options.guarded ?? [], expander.files, code].flat())];
  const servers = entries
    .filter(({ server }) => !server.disabled)
    .map(({ name, server }) =>
      prepare(name, server, { dir, home, guarded, literalArgs: options.literalArgs }, expander),
    );

  document.finish();
  const { secrets, optional, sources, anthropicKey, workspaceId } = expander;
  return {
    ...settings,
    path,
    dir,
    fingerprint: path ? undefined : digest(canonical([dir, settings, entries])),
    guarded,
    servers,
    secrets,
    optional,
    sources,
    anthropicKey,
    workspaceId,
    warnings: [...new Set(translation.warnings)],
  };
}

/** A program builds its prompt from text that others wrote, in which `${…}` must not fetch a secret. */
function withLiteralSystem(source: unknown): unknown {
  return isObject(source) && typeof source.system === "string"
    ? { ...source, system: literal(source.system) }
    : source;
}

const PATH_SETTINGS: unknown[] = ["command", "module", "cwd", "envFile", "roots", "sandbox"];

/** The config of a session that brings these servers. Their text is taken as it is. */
export function withServers(config: Config, mcpServers: NonNullable<ConfigInput["mcpServers"]>): Config {
  requirePlain(mcpServers, "mcpServers");
  const written = mapStrings(mcpServers, (text, [name = "", setting = ""]) => {
    const isPath = PATH_SETTINGS.includes(setting) || (setting === "args" && mcpServers[name]?.builtin);
    return literal(isPath ? withoutHome(text) : text);
  });
  const { dir, guarded } = config;
  const own = loadConfig({ mcpServers: written }, { dir, guarded, literalArgs: true });
  const kept = config.servers.filter(({ name }) => !Object.hasOwn(mcpServers, name));
  return {
    ...config,
    fingerprint: digest(canonical([config.path, config.fingerprint, own.fingerprint])),
    servers: [...kept, ...own.servers].sort((a, b) => (a.name < b.name ? -1 : 1)),
    secrets: new Map([...config.secrets, ...own.secrets]),
  };
}

type General = Omit<Settings, "mcpServers" | "$schema">;

function checkSettings(settings: General, written: General, report: Report): void {
  const { model, baseURL, apiKey, region, headers, context, permissions } = settings;
  if (model.trim() === "") report(["model"], "It cannot be empty.");
  const url =
    baseURL === undefined ? undefined : parseUrl(baseURL, (message) => report(["baseURL"], message));
  if (url?.username || url?.password)
    report(["baseURL"], "It cannot hold a user name or password. Use apiKey.");
  if (url?.search || url?.hash)
    report(["baseURL"], "It cannot hold a ? or #, since paths are added to it. Use headers.");
  if (apiKey !== undefined && baseURL === undefined) {
    report(
      ["apiKey"],
      "It is the key for baseURL. For Anthropic, set ANTHROPIC_API_KEY in the environment or .env.",
      true,
    );
  }
  if (apiKey && /[^\x20-\x7e]/.test(apiKey.trim()))
    report(["apiKey"], "A key holds only printable ASCII characters.");
  // It becomes part of the host name that the cloud's credentials go to.
  if (region !== undefined && !/^[a-z][a-z\d-]*$/.test(region))
    report(["region"], 'It must be the name of a region, such as "us-east-1" or "europe-west1".');
  checkHeaders(headers, report);
  if ((context.compactAtTokens ?? 0) > (context.windowTokens ?? Infinity)) {
    report(["context", "compactAtTokens"], "It cannot be more than windowTokens.");
  }
  for (const effect of ["allow", "ask", "deny"] as const) {
    for (const [index, rule] of permissions[effect].entries()) {
      try {
        parseRule(rule);
      } catch (error) {
        // The message quotes the rule, which must not show a variable's value.
        const literal = rule === written.permissions[effect][index];
        report(
          ["permissions", effect, index],
          literal ? messageOf(error) : "With its variables filled in, this rule is malformed.",
        );
      }
    }
  }
}

function prepare(name: string, server: ServerSettings, project: Project, expander: Expander): ServerConfig {
  const { command, url, type, args, env, envFile, cwd, headers, disabled, ...kept } = server;
  const { dir, home, guarded } = project;
  const at = ["mcpServers", name];
  const report: Report = (below, ...rest) => expander.report([...at, ...below], ...rest);
  const absolute = (paths: string[]) => paths.map((path) => resolvePath(dir, path));
  if (kept.roots) kept.roots = absolute(kept.roots);
  if (kept.sandbox)
    kept.sandbox = {
      ...kept.sandbox,
      read: absolute(kept.sandbox.read),
      write: absolute(kept.sandbox.write),
    };

  if (url !== undefined) {
    const launch = httpLaunch(server, report);
    expander.noteSecrets([...at, "headers", "Authorization"], launch.headers.Authorization ?? "");
    return { ...kept, name, launch };
  }
  const launch = stdioLaunch(
    { ...server, args: project.literalArgs ? args : args.map(withHome) },
    dir,
    home,
    report,
  );
  if (envFile !== undefined) {
    launch.env = { ...expander.readServerEnv(resolvePath(home, envFile), [...at, "envFile"]), ...env };
  }
  if (command === undefined) {
    const state = findStateDir();
    const defaults = { TOOLHELM_PROJECT: dir, ...(state && { TOOLHELM_HOME: state }) };
    launch.env = { ...defaults, ...launch.env, TOOLHELM_PROTECTED: JSON.stringify(guarded) };
  }
  return { ...kept, name, launch };
}
