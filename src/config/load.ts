// Reads a config and makes it ready to use, or throws every mistake in it at once.
import { dirname, join, resolve } from "node:path";
import { isObject } from "../core/json.ts";
import { stateDir } from "../platform/paths.ts";
import { objectDocument, type Report, readDocument } from "./document.ts";
import { readEnvFile } from "./env-file.ts";
import { codeOf, httpLaunch, isFile, stdioLaunch } from "./launch.ts";
import type { ConfigInput } from "./schema.ts";
import { secretsIn } from "./secrets.ts";
import type { Config, ServerConfig } from "./types.ts";
import { validate } from "./validate.ts";
import { expandAll, type Scope } from "./variables.ts";

export function loadConfig(
  source: string | ConfigInput = "agent.config.json",
  options: { dir?: string } = {},
): Config {
  const path = typeof source === "string" ? resolve(source) : undefined;
  const document = path ? readDocument(path) : objectDocument(source);
  const { report } = document;
  const home = path ? dirname(path) : resolve(options.dir ?? ".");
  const dir = resolve(options.dir ?? home);
  const { mcpServers, $schema, ...settings } = validate(
    isObject(document.value) ? document.value : {},
    report,
  );
  const dotenv = isFile(join(home, ".env")) ? readEnvFile(join(home, ".env")) : {};
  const env = new Map(Object.entries({ ...dotenv, ...process.env }) as [string, string][]);
  const secrets = new Map<string, string>();
  const onValue = (name: string, value: string) => {
    for (const secret of secretsIn(name, value)) secrets.set(secret, name);
  };
  const scope: Scope = { env, dir, home, report, onValue };
  const guarded = [...(path ? [path] : []), ...Object.values(mcpServers).flatMap((s) => codeOf(s, scope))];
  const servers: ServerConfig[] = [];
  for (const [name, raw] of Object.entries(mcpServers).sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (raw.disabled) continue;
    const server = expandAll(raw, ["mcpServers", name], scope);
    const here: Report = (at, ...rest) => report(["mcpServers", name, ...at], ...rest);
    const launch = server.url ? httpLaunch(server, here) : stdioLaunch(server, scope, here);
    if (launch.transport === "stdio" && !server.command) {
      launch.env = {
        TOOLHELM_PROJECT: dir,
        TOOLHELM_HOME: stateDir(),
        ...launch.env,
        TOOLHELM_PROTECTED: JSON.stringify(guarded),
      };
    }
    const { command, url, type, args, env, envFile, cwd, headers, disabled, ...rest } = server;
    servers.push({ ...rest, name, launch });
  }
  const expanded = expandAll(settings, [], scope);
  document.finish();
  return {
    ...expanded,
    path,
    dir,
    servers,
    secrets,
    warnings: [],
    anthropicKey: env.get("ANTHROPIC_API_KEY"),
  };
}
