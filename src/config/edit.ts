// Writes a new config, and adds a server to one without disturbing the rest of its text.
import {
  appendFileSync,
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { findNodeAtLocation, type Node, parseTree, stripComments } from "jsonc-parser";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { plural } from "../core/text.ts";
import { writePrivate } from "../platform/files.ts";
import { packageFile } from "../platform/paths.ts";
import { isFile } from "./code.ts";
import { convert } from "./convert.ts";
import { hostOf, listsOf, objectAt } from "./dialects/hosts.ts";
import { objectDocument, readDocument } from "./document.ts";
import { envLine, readEnvFile, type Variables } from "./env-file.ts";
import { ignoreLine, isTracked } from "./ignore.ts";
import { loadConfig } from "./load.ts";
import { validate } from "./validate.ts";
import { resolvePath } from "./variables.ts";

const starter = (schema: string) => `{
  "$schema": ${JSON.stringify(schema)},
  // What the agent is for, and how it should work.
  "system": "You help with the files in this folder.",
  "mcpServers": {
    // Works on the files under this folder. With "trust", its read-only tools need no approval.
    "files": { "builtin": "files", "args": ["."], "trust": true }
  },
  // Other calls need your approval, unless a rule such as "files.write(path=notes/*)" allows them.
  "permissions": { "allow": [], "ask": [], "deny": [] },
  "limits": { "maxTurns": 50, "maxCostUsd": 5 }
}
`;

/** Writes a starter config, or one made from another host's file. It never overwrites. */
export function initConfig(
  file: string,
  options: { from?: string } = {},
): { path: string; servers: string[]; warnings: string[] } {
  const path = resolvePath(".", file);
  const dir = dirname(path);
  if (writing(path, () => lstatSync(path, { throwIfNoEntry: false }))) {
    throw new ToolhelmError("config", `${path} already exists. Edit it, or name another file with --config.`);
  }
  if (options.from === undefined) {
    create(path, starter(schemaFrom(dir)));
    return { path, servers: ["files"], warnings: [] };
  }

  const source = resolvePath(".", options.from);
  if (!existsSync(source))
    throw new ToolhelmError("config", `There is no file at ${source} to make a config from.`);
  const envFile = join(dir, ".env");
  const { config, secrets, warnings } = convert(
    source,
    dir,
    isFile(envFile) ? readEnvFile(envFile, []) : new Map(),
  );
  create(path, `${JSON.stringify({ $schema: schemaFrom(dir), ...config }, null, 2)}\n`);
  if (secrets.size > 0) {
    try {
      addVariables(envFile, secrets);
    } catch (error) {
      rmSync(path);
      throw error;
    }
    const names = [...secrets.keys()].join(", ");
    warnings.push(
      `${plural(secrets.size, "value")} went into ${envFile} (${names}), which .gitignore keeps out of git.`,
    );
  }
  // What is left to do, such as a variable to set.
  try {
    warnings.push(...loadConfig(path).warnings);
  } catch (error) {
    if (!(error instanceof ToolhelmError)) throw error;
    warnings.push(...error.message.split("\n").filter((line) => !line.startsWith(`${path} has `)));
  }
  return { path, servers: Object.keys(objectAt(config, "mcpServers")), warnings };
}

/** Adds one entry, and leaves every other character of the file as it is. */
export function addServer(file: string, name: string, entry: JsonObject): void {
  const added = objectDocument({ mcpServers: { [name]: entry } });
  validate(objectAt(added.value), added.report);
  added.finish();

  const path = resolvePath(".", file);
  const { text, value, report, finish } = readDocument(path);
  const host = hostOf(path, objectAt(value));
  if (!listsOf(host, path, objectAt(value)).some(([list]) => list === "mcpServers"))
    report([], `toolhelm cannot add to a file of this format. Convert it: toolhelm init --from ${file}`);
  const key = host === "VS Code" && objectAt(value).servers ? "servers" : "mcpServers";
  if (!isObject(value)) report([], "A config is an object in { }.");
  else if (value[key] !== undefined && !isObject(value[key])) report([key], "It must be an object in { }.");
  if (Object.hasOwn(objectAt(value, key), name))
    report([key, name], "There is already a server of this name.", true);
  finish();

  const root = parseTree(text) as Node;
  const servers = findNodeAtLocation(root, [key]);
  const line = `${JSON.stringify(name)}: ${oneLine(JSON.parse(JSON.stringify(entry)))}`;
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const edited = servers
    ? append(text, servers, [line], unit)
    : append(text, root, [`"${key}": {`, unit + line, "}"], unit);
  replace(path, (readFileSync(path)[0] === 0xef ? "\uFEFF" : "") + edited);
}

/** Puts a property last in an object, after any comment on the property before it. */
function append(text: string, object: Node, lines: string[], unit: string): string {
  const eol = lineEnding(text);
  const indentAt = (offset: number) =>
    /^[ \t]*/.exec(text.slice(text.lastIndexOf(eol.slice(-1), offset) + 1))?.[0] ?? "";
  const close = object.offset + object.length - 1;
  const last = object.children?.at(-1);
  const end = last ? last.offset + last.length : object.offset + 1;
  const between = text.slice(end, close);
  const trailing = stripComments(between).includes(",");
  const outer = indentAt(object.offset);
  const property = lines.map((line) => eol + outer + unit + line).join("");
  return [
    text.slice(0, end),
    last && !trailing ? "," : "",
    between.trimEnd(),
    property,
    trailing ? "," : "",
    eol,
    outer,
    text.slice(close),
  ].join("");
}

function oneLine(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(oneLine).join(", ")}]`;
  if (!isObject(value) || Object.keys(value).length === 0) return JSON.stringify(value);
  const properties = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${oneLine(item)}`);
  return `{ ${properties.join(", ")} }`;
}

function lineEnding(text: string): string {
  return /\r\n?|\n/.exec(text)?.[0] ?? "\n";
}

function addVariables(given: string, variables: Variables): void {
  const path = existsSync(given) ? realpathSync(given) : given;
  if (isTracked(path)) {
    throw new ToolhelmError(
      "config",
      `git tracks ${path}, so the secrets would be committed with it. Run \`git rm --cached ${basename(path)}\` there first.`,
    );
  }
  const lines = [...variables].map(([name, value]) => {
    const line = envLine(name, value);
    if (line) return line;
    throw new ToolhelmError(
      "config",
      `.env cannot hold the value of ${name}. Put it in a file, and use \${file:PATH}.`,
    );
  });
  const ignoreFile = join(dirname(path), ".gitignore");
  const ignore = ignoreLine(path, textAt(ignoreFile));
  if (ignore)
    writing(ignoreFile, () => appendFileSync(ignoreFile, continuation(textAt(ignoreFile), [ignore])));
  const had = textAt(path);
  replace(path, had + continuation(had, lines), 0o600);
}

const textAt = (path: string) => (isFile(path) ? readFileSync(path, "utf8") : "");

/** What adds these lines to `text`, in its own style. */
function continuation(text: string, lines: string[]): string {
  const eol = lineEnding(text);
  return (/[^\r\n]$/.test(text) ? eol : "") + lines.map((line) => line + eol).join("");
}

function schemaFrom(dir: string): string {
  const schema = packageFile("config", "agent.schema.json");
  const near = relative(dir, schema);
  return near.startsWith("..") || isAbsolute(near)
    ? pathToFileURL(schema).href
    : `./${near.replaceAll(sep, "/")}`;
}

function create(path: string, text: string): void {
  writing(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
  });
}

/** In one step, through any link, and with the file's own mode unless one is given. */
function replace(path: string, text: string, mode = statSync(path).mode): void {
  writing(path, () => {
    const target = existsSync(path) ? realpathSync(path) : path;
    writePrivate(target, text);
    chmodSync(target, mode);
  });
}

function writing<T>(path: string, write: () => T): T {
  try {
    return write();
  } catch (cause) {
    throw new ToolhelmError("config", `Cannot write ${path}: ${messageOf(cause)}.`, { cause });
  }
}
