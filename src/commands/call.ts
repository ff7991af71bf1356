// The `call` command: one tool, by hand, through the same path as the model's calls.
import { flawOf } from "../bridge/foreign-json.ts";
import { loadConfig } from "../config/load.ts";
import { messageOf, ToolhelmError } from "../core/errors.ts";
import type { CallStatus } from "../core/facts.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import { parseExact } from "../core/json-text.ts";
import type { Outcome } from "../core/outcomes.ts";
import { lossesOf, ownOf } from "../core/result-value.ts";
import { didYouMean, plural } from "../core/text.ts";
import type { CatalogTool } from "../mcp/catalog.ts";
import { markIn } from "../policy/redact.ts";
import { personHooks } from "../terminal/person.ts";
import { print, printJson, say } from "../terminal/print.ts";
import { readPiped } from "../terminal/stdin.ts";
import { typedArguments } from "./shared/arguments.ts";
import { catalogOf, onWarning, withHost } from "./shared/host.ts";
import type { CommonOptions } from "./shared/options.ts";

const EXIT_CODES: Record<CallStatus, number> = {
  ok: 0,
  error: 1,
  unknown: 1,
  denied: 1,
  skipped: 1,
  invalid: 2,
  not_started: 3,
};

export function call([name = "", ...words]: string[], options: CommonOptions): Promise<number> {
  const whole = loadConfig(options.config);
  for (const warning of whole.warnings) onWarning(warning);
  // Only the named server starts. If none is named, all do, to find what was meant.
  const named = whole.servers.filter((server) => name.startsWith(`${server.name}.`));
  const config = named.length > 0 ? { ...whole, servers: named } : whole;
  return withHost(
    options,
    async (host) => {
      const [catalog, piped] = await Promise.all([catalogOf(host, options.signal), readPiped(options)]);
      const tool = catalog.named(name);
      const [down] = catalog.failures;
      if (!tool && down && named.length > 0) {
        throw new ToolhelmError(
          "servers",
          `The server "${down.server.name}" is unavailable: ${down.message}`,
        );
      }
      if (!tool) {
        const near = didYouMean(
          name,
          catalog.tools.map(({ id }) => id),
        );
        throw new ToolhelmError("usage", `There is no tool "${name}".${near} \`toolhelm tools\` lists them.`);
      }
      const args = { ...objectOf(piped), ...typedArguments(words, schemaOf(tool)) };
      warnOfStrays(tool, args);
      const outcome = await host.call(tool.id, args, {
        ...personHooks(() => {}),
        onEvent: (event) => event.type === "progress" && say(`… ${event.message ?? event.progress}`, "dim"),
      });
      options.signal.throwIfAborted();
      const { status, text, data, blocks = [], by, own } = outcome;
      const exitCode = EXIT_CODES[status];
      for (const loss of lossesOf(outcome)) say(`! ${loss}`, "yellow");
      if (options.json) {
        const files = (holdsSecret(outcome) ? undefined : own?.files)?.map(({ type, bytes }) => ({
          type,
          base64: Buffer.from(bytes).toString("base64"),
        }));
        const isError = status !== "ok";
        printJson({
          tool: tool.id,
          status,
          isError,
          text: isError ? text : (ownOf(outcome).text ?? text),
          data,
          media: blocks,
          files,
          exitCode,
        });
      } else if (status !== "ok") say(by ? `Denied by ${by}.` : text, "red");
      else if (process.stdout.isTTY) show(outcome);
      else return writeOut(outcome);
      return exitCode;
    },
    { config },
  );
}

function show({ text, own }: Outcome): void {
  if (text) print(text);
  if (own?.files) say(`The result holds ${plural(own.files.length, "file")}. Add > FILE, or --json.`, "dim");
}

/** The result's own bytes, with nothing added or escaped. A result that cannot be given whole is a failure. */
function writeOut(outcome: Outcome): number {
  const { text, files = [], mixed } = ownOf(outcome);
  const [file, another] = files;
  if (file && !text && holdsSecret(outcome)) {
    say("The result is a file that holds a secret, which cannot be hidden in its bytes.", "red");
    return 1;
  }
  if (another && !text) {
    say(`The result holds ${files.length} files, and stdout can take one. --json gives them all.`, "red");
    return 1;
  }
  process.stdout.write(text || file?.bytes || "");
  const rest = text && file ? plural(files.length, "file") : mixed;
  if (rest) say(`The result holds ${rest}. Only its text was written: --json gives all of it.`, "yellow");
  const mark = markIn(text ?? "");
  if (mark) say(`! A secret in the result was written as ${mark}.`, "yellow");
  return lossesOf(outcome).length > 0 ? 1 : 0;
}

/** A text file that is not UTF-8 is redacted only as it is shown. */
function holdsSecret({ text }: Outcome): boolean {
  return markIn(text) !== undefined;
}

/** The server's own keys, and those that a union at the root brings in. */
function schemaOf({ inputSchema, original }: CatalogTool): JsonObject {
  const own = isObject(original.inputSchema) ? original.inputSchema : {};
  return {
    ...inputSchema,
    ...own,
    properties: { ...(inputSchema.properties as object), ...(own.properties as object) },
  };
}

function warnOfStrays(tool: CatalogTool, args: JsonObject): void {
  const known = Object.keys(schemaOf(tool).properties as object);
  for (const name of Object.keys(args).filter((key) => known.length > 0 && !known.includes(key))) {
    say(`! ${tool.id} lists no argument "${name}".${didYouMean(name, known)}`, "yellow");
  }
}

function objectOf(piped: string): JsonObject {
  try {
    const value: unknown = piped.trim() ? parseExact(piped) : {};
    const flaw = flawOf(value, piped);
    if (isObject(value) && !flaw) return value;
    throw new Error(flaw ?? "it is not an object");
  } catch (error) {
    throw new ToolhelmError(
      "usage",
      `stdin must hold the arguments as one JSON object: ${messageOf(error)}\nIf it is not meant for this call, as in a shell loop, add </dev/null.`,
    );
  }
}
