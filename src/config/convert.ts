// Makes a config for one folder out of another host's file: paths still right, and secrets set aside.
import { existsSync } from "node:fs";
import { basename, dirname, isAbsolute, relative, sep } from "node:path";
import { isObject, type JsonObject } from "../core/json.ts";
import { withoutFlag } from "./code.ts";
import { objectAt } from "./dialects/hosts.ts";
import { translate } from "./dialects/translate.ts";
import { type Path, readDocument } from "./document.ts";
import { envFilesIn, readEnvFile, type Variables } from "./env-file.ts";
import { MIN_SECRET_LENGTH, secretsAt } from "./secrets.ts";
import { validate } from "./validate.ts";
import { mapStrings, REFERENCE, resolvePath, variableIn, variableName } from "./variables.ts";

export interface Conversion {
  config: JsonObject;
  /** The variables that now stand for its secrets or came from its own .env, and are not in `known` yet. */
  secrets: Variables;
  warnings: string[];
}

const PATH_SETTING = /^(cwd|module|envFile|roots\.\d+|sandbox\.(read|write)\.\d+)$/;
// Some services put the key in the address itself.
const OPAQUE_SEGMENT = /\/(?=[\w=-]*\d)[\w=-]{24,}(?=[/?]|$)/;

/** `dir` is the new config's folder, and `known` what its .env already holds. */
export function convert(source: string, dir: string, known: Variables): Conversion {
  const document = readDocument(source);
  const { input, host, home, report, warnings } = translate(document, source, dir);
  validate(input, report);
  if (host === "toolhelm" && Object.keys(objectAt(input, "mcpServers")).length === 0)
    report([], 'This file has no MCP server. It lists none under "mcpServers".');
  document.finish();

  const { $schema, ...config } = input;
  const hasProject = host !== "Claude Desktop" && host !== "Windsurf";
  for (const server of Object.values(objectAt(config, "mcpServers"))) {
    if (home === dir || !isObject(server) || server.url !== undefined) continue;
    if (hasProject || usesRelativePath(server, home)) server.cwd ??= ".";
  }
  const secrets: Variables = new Map();
  const setAside = (name: string, value: string) => `\${${freeName(name, value, known, secrets)}}`;
  const theirs = new Map(envFilesIn([home, dirname(source)]).flatMap((file) => [...readEnvFile(file, [])]));
  // The new config does not read that .env, so a variable would fall back to its default or to another value.
  const carry = (name: string) => {
    const value = theirs.get(name);
    if (value === undefined || known.get(name) === value) return name;
    if (known.has(name)) return freeName(name, value, known, secrets);
    secrets.set(name, value);
    return name;
  };
  const respelled = mapStrings(config, (text) => ourForms(text, home, dir, carry));
  const converted = mapStrings(respelled, (text, at, before) => {
    const isPath = at[0] === "mcpServers" && PATH_SETTING.test(at.slice(2).join("."));
    return isPath ? rebased(text, home, dir) : withoutSecrets(text, at, before, setAside);
  });
  return { config: converted, secrets, warnings };
}

function usesRelativePath(server: JsonObject, home: string): boolean {
  const texts = [server.command, server.args, Object.values(objectAt(server, "env"))].flat();
  return texts.some((text) => {
    const path = typeof text === "string" ? withoutFlag(text) : "";
    return path !== "" && !isAbsolute(path) && (/^\.\.?[/\\]/.test(path) || existsSync(`${home}/${path}`));
  });
}

function ourForms(text: string, home: string, dir: string, carry: (name: string) => string): string {
  const inner = (part: string) => ourForms(part, home, dir, carry);
  return text.replace(REFERENCE, (whole, body: string | undefined) => {
    if (body === undefined) return whole;
    if (body === "workspaceFolder" || body === "workspaceRoot") {
      const path = rebased(".", home, dir);
      return isAbsolute(path) ? path : `\${workspaceFolder}${path === "." ? "" : `/${path}`}`;
    }
    if (body === "workspaceFolderBasename") return home === dir ? whole : basename(home);
    if (/^file:(?!-)/.test(body)) return `\${file:${rebased(inner(body.slice(5)), home, dir)}}`;
    const { name, fallback } = variableIn(body) ?? {};
    if (name === undefined) return whole;
    return fallback === undefined ? `\${${carry(name)}}` : `\${${carry(name)}:-${inner(fallback)}}`;
  });
}

/** A path that started from `home`, as one that starts from `dir`. One that is far away becomes absolute. */
function rebased(path: string, home: string, dir: string): string {
  if (home === dir || isAbsolute(path) || /^(~|\$\{)/.test(path)) return path;
  const target = resolvePath(home, path);
  const near = relative(dir, target).replaceAll(sep, "/") || ".";
  return near.startsWith("../../..") ? target : near;
}

function withoutSecrets(
  text: string,
  at: Path,
  before: string | undefined,
  setAside: (name: string, value: string) => string,
): string {
  // Only what is written out can be a secret: a variable leaves a gap, or its default.
  const literal = text.replace(REFERENCE, (_, body?: string) => variableIn(body ?? "")?.fallback || "\0");
  const found = secretsAt(at, literal, before);
  const secrets = found.secrets.flatMap((secret) =>
    secret.includes("\0") ? secret.split("\0").filter((part) => part.length >= MIN_SECRET_LENGTH) : secret,
  );
  const owner = at[0] === "mcpServers" ? variableName(String(at[1])) : "MODEL";
  const label = variableName(found.name === "args" ? "value" : found.name);
  const name = label.startsWith(`${owner}_`) ? label : `${owner}_${label}`;
  const [first] = secrets;
  if (literal === text) {
    if (/^https?:/.test(text) && OPAQUE_SEGMENT.test(text)) return setAside(name, text);
    if (first === undefined) return text;
    const last = secrets.length === 1 && text.indexOf(first) === text.length - first.length;
    return last ? text.slice(0, -first.length) + setAside(name, first) : setAside(name, text);
  }
  const hide = (part: string): string => {
    const secret = secrets.find((candidate) => part.includes(candidate));
    return secret ? part.split(secret).map(hide).join(setAside(name, secret)) : part;
  };
  return text.replace(
    new RegExp(`${REFERENCE.source}|(?:(?!\\$\\$?\\{).)+`, "gs"),
    (whole, body?: string) => {
      if (!/^\$\$?\{/.test(whole)) return hide(whole);
      const variable = variableIn(body ?? "");
      return variable?.fallback ? `\${${variable.name}:-${hide(variable.fallback)}}` : whole;
    },
  );
}

/** A name that nothing else gives another value, and that toolhelm will not take for its own credential. */
function freeName(wanted: string, value: string, known: Variables, added: Variables): string {
  const base = /^(ANTHROPIC)?_/.test(wanted) ? variableName(`MCP_${wanted}`) : wanted;
  for (let count = 1; ; count++) {
    const name = count === 1 ? base : `${base}_${count}`;
    if (
      ![process.env[name], known.get(name), added.get(name)].every(
        (had) => had === undefined || had === value,
      )
    )
      continue;
    if (!known.has(name)) added.set(name, value);
    return name;
  }
}
