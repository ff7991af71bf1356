// The first half of a call's path: resolve the name and check the arguments. It has no effects.
import { mendArguments } from "../../bridge/mend.ts";
import { modelName } from "../../bridge/names.ts";
import { inexactIn, type JsonObject, mapStrings } from "../../core/json.ts";
import { badArguments, invalid, notStarted, type Outcome } from "../../core/outcomes.ts";
import { didYouMean } from "../../core/text.ts";
import type { Catalog, CatalogTool } from "../../mcp/catalog.ts";
import { markIn } from "../../policy/redact.ts";
import { type Call, resultText } from "./result.ts";
import type { Run } from "./run.ts";

export interface Vetted {
  tool: CatalogTool;
  /** As the server takes them. */
  args: JsonObject;
}

/** A whole string in JSON that stands for an earlier result's text. */
const HANDLE = /(?<!\\)"(\{\{result:([\w-]+)\}\})"/g;

export function resolveTool(run: Run, catalog: Catalog, name: string): CatalogTool | undefined {
  const known = run.history.tools.get(name);
  if (known) return known.source && catalog.get(known.source);
  // A tool that was never offered is found too, so that the rule that denies it can say so.
  return (
    catalog.named(name) ??
    catalog.tools.find((tool) => modelName(tool.server.name, tool.name, new Set()) === name)
  );
}

export async function vet(run: Run, catalog: Catalog, call: Call): Promise<Vetted | Outcome> {
  const tool = resolveTool(run, catalog, call.name);
  if (!tool) return missing(run, catalog, call);
  const inexact = inexactIn(JSON.stringify(call.input ?? {}));
  if (inexact)
    return badArguments(
      tool.id,
      `the number ${inexact} cannot be sent exactly. Give it as a string if the tool takes one, and never round it.`,
    );
  const vetted = await vetInput(run, tool, call.input);
  if ("tool" in vetted) return vetted;
  const mended = await vetInput(run, tool, mendArguments(call.input, tool.inputSchema));
  return "tool" in mended ? mended : vetted;
}

async function vetInput(run: Run, tool: CatalogTool, input: unknown): Promise<Vetted | Outcome> {
  const texts = new Map<string, string>();
  for (const [, handle = "", id = ""] of JSON.stringify(input ?? {}).matchAll(HANDLE)) {
    if (run.history.failedIds.has(id)) return badArguments(tool.id, `${handle} names a call that failed.`);
    const text = await resultText(run, id);
    if (text === undefined) return badArguments(tool.id, `${handle} names no result of this run.`);
    texts.set(handle, text);
  }
  const args = mapStrings(tool.toServerArgs(input), (text) => texts.get(text) ?? text);

  const mark = markIn(args);
  if (mark) {
    return badArguments(
      tool.id,
      `${mark} hides a secret from you, and sending it could overwrite the real value. Leave that part untouched, for example by editing only the text around it.`,
    );
  }
  const problem = await tool.check(args);
  return problem === undefined ? { tool, args } : badArguments(tool.id, problem);
}

function missing(run: Run, catalog: Catalog, { name, parent }: Call): Outcome {
  const source = run.history.tools.get(name)?.source;
  const down = catalog.failures.find(
    ({ server }) =>
      source?.server === server.name || [".", "__"].some((gap) => name.startsWith(server.name + gap)),
  );
  if (down)
    return notStarted(
      `the server "${down.server.name}" is unavailable: ${down.message}`,
      "Go on without it.",
    );
  if (source) return invalid(`The server no longer offers ${name}. Use search_tools to find another tool.`);
  const known = parent
    ? catalog.tools.filter((tool) => run.policy.offers(tool)).map(({ id }) => id)
    : run.history.tools.keys();
  return invalid(
    `Unknown tool "${name}".${didYouMean(name, known)} Use search_tools to find the tool you need.`,
  );
}
