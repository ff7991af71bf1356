// Fills in a config's variables, and notes on the way what is secret and where the Anthropic credential would go.
import { existsSync } from "node:fs";
import { messageOf } from "../core/errors.ts";
import { CLOUD_SECRETS, CREDENTIAL_VARIABLES, findCredential } from "./credential.ts";
import { BARE_VARIABLE } from "./dialects/hosts.ts";
import type { Translation } from "./dialects/translate.ts";
import { labelled, nameOf, type Path, type Report } from "./document.ts";
import { envFilesIn, readEnvFile, type Variables } from "./env-file.ts";
import { reachOf, secretsAt, secretsIn } from "./secrets.ts";
import type { Config } from "./types.ts";
import { expand, mapStrings, resolvePath, type Scope } from "./variables.ts";

export interface Expander {
  /** A copy with its variables filled in. What cannot be is reported, and left as it is. */
  expand<T>(value: T, at: Path): T;
  /** The same for a server that is not started, of which nothing is asked. Its secrets are secrets all the same. */
  expandQuietly<T>(value: T): T;
  /** A server's envFile, less the Anthropic credential. */
  readServerEnv(path: string, at: Path): Record<string, string>;
  noteSecrets(at: Path, value: string): void;
  /** Says nothing of a value that could not be expanded, since its mistake is known. */
  report: Report;
  secrets: Map<string, string>;
  optional: Config["optional"];
  sources: Config["sources"];
  /** The files that variables came from. */
  files: string[];
  anthropicKey: string | undefined;
  workspaceId: string | undefined;
}

/** `folders` may each hold a `.env`. A later one wins, and the real environment wins over all. */
export function createExpander(translation: Translation, dir: string, folders: string[]): Expander {
  const { home, warnings, passwords } = translation;
  const files = envFilesIn(folders);
  const dotenv: Variables = new Map(files.flatMap((file) => [...readEnvFile(file, warnings)]));
  const env: Variables = new Map([...dotenv, ...(Object.entries(process.env) as [string, string][])]);
  const credential = findCredential(dotenv);
  for (const name of ["ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"]) {
    if (!dotenv.get(name) || process.env[name]) continue;
    warnings.push(
      `${name} in .env does not apply to the model. Set it in the environment, or use baseURL and apiKey.`,
    );
  }

  const secrets = new Map<string, string>();
  const note = (name: string, found: Iterable<string>, text = "") => {
    for (const secret of found) {
      // A password that is also the user's or the database's name is in the data too, so only its place hides it.
      const isName =
        text.includes(`:${secret}@`) && (text.includes(`//${secret}:`) || text.endsWith(`/${secret}`));
      const form = isName && reachOf(secret) === "whole" ? `:${secret}@` : secret;
      if (secret && !secrets.has(form)) secrets.set(form, name);
    }
  };
  const noteVariable = (name: string, value: string) =>
    note(name, secretsIn(passwords.includes(name) ? "secret" : name, value), value);
  for (const [value, name] of credential.values) note(name, [value]);
  for (const [name, value] of dotenv) noteVariable(name, value);
  for (const name of CLOUD_SECRETS) noteVariable(name, process.env[name] ?? "");

  const optional: Config["optional"] = new Map();
  const sources: Config["sources"] = new Map();
  const failed = new Set<string>();
  const fail: Report = (at, ...rest) => {
    failed.add(JSON.stringify(at));
    translation.report(at, ...rest);
  };

  function expandOne(raw: string, at: Path, before: string | undefined): string {
    const used: Variables = new Map();
    const value = expand(raw, {
      env,
      dir,
      home,
      fail: (message) => fail(at, message),
      onValue: (name, text) => used.set(name, text),
      onOptional: (name, isSet) => optional.set(name, isSet),
      onFile: (path) => files.push(path),
    });
    if (value.includes("\0")) fail(at, "It cannot hold a NUL character.");
    if (used.size > 0) sources.set(nameOf(at), [...used.keys()]);
    for (const [name, text] of used) {
      noteVariable(name, text);
      note(name, secretsAt(at, text, before).secrets, text);
    }
    const found = secretsAt(at, value, before);
    note(found.name, found.secrets, value);

    const inEnv = at[0] === "mcpServers" && at[2] === "env";
    const named = CREDENTIAL_VARIABLES.some((name) => used.get(name) || (inEnv && at[3] === name));
    const held =
      named || credential.isIn(value) || [...used.values()].some((text) => credential.values.has(text));
    if (held && !(inEnv && named)) fail(at, refusal(at, inEnv));

    const bare = BARE_VARIABLE.exec(raw)?.[1];
    if (bare && env.has(bare) && at[2] !== "args") {
      warnings.push(
        labelled(at, `$${bare} is passed on as it is. Write \${${bare}} for the variable's value.`),
      );
    }
    return value;
  }

  const quiet: Scope = {
    env,
    dir,
    home,
    fail() {},
    onValue: noteVariable,
    onFile: (path) => files.push(path),
  };
  function expandUnused(raw: string, at: Path, before: string | undefined): string {
    const value = expand(raw, quiet);
    if (at[2] === "envFile")
      for (const [name, text] of quietly(resolvePath(home, value))) noteVariable(name, text);
    const found = secretsAt(at, value, before);
    note(found.name, found.secrets.filter(isFilledIn), value);
    return value;
  }
  mapStrings(translation.unused, (raw, [, ...at], before) =>
    expandUnused(raw, ["mcpServers", "", ...at], before),
  );
  note("comment", secretsIn("", translation.comments).filter(isFilledIn));

  return {
    optional,
    sources,
    expand: (value, at) => mapStrings(value, expandOne, at),
    expandQuietly: (value) => mapStrings(value, expandUnused, ["mcpServers", ""]),
    readServerEnv(path, at) {
      if (failed.has(JSON.stringify(at))) return {};
      try {
        if (!existsSync(path))
          throw new Error("There is no such file. The path starts from the config's folder.");
        const variables = [...readEnvFile(path, warnings)];
        for (const [name, value] of variables) noteVariable(name, value);
        const kept = variables.filter(
          ([name, value]) => !CREDENTIAL_VARIABLES.includes(name) && !credential.isIn(value),
        );
        if (kept.length < variables.length) {
          warnings.push(
            labelled(at, "The Anthropic credential in it is not passed on, unless env names it."),
          );
        }
        return Object.fromEntries(kept);
      } catch (error) {
        fail(at, messageOf(error));
        return {};
      }
    },
    noteSecrets(at, value) {
      const found = secretsAt(at, value);
      note(found.name, found.secrets);
    },
    report(at, ...rest) {
      if (!failed.has(JSON.stringify(at))) translation.report(at, ...rest);
    },
    secrets,
    files,
    anthropicKey: credential.key,
    workspaceId: env.get("ANTHROPIC_WORKSPACE_ID")?.trim() || undefined,
  };
}

function quietly(envFile: string): Variables {
  try {
    return readEnvFile(envFile, []);
  } catch {
    return new Map();
  }
}

const isFilledIn = (secret: string) => !secret.includes("${");

function refusal(at: Path, inEnv: boolean): string {
  const subject = "It holds the Anthropic credential";
  if (inEnv)
    return `${subject} under another name. If this server should have it, write \${ANTHROPIC_API_KEY}.`;
  if (at[0] === "apiKey") {
    return `${subject}, which never goes to baseURL. For a proxy that needs it, set ANTHROPIC_BASE_URL in the environment.`;
  }
  return `${subject}, which goes only to Anthropic and to a stdio server whose env names it.`;
}
