// The first half of a call's path: resolve the name and check the arguments. It has no effects.
import { flawOf } from "../../bridge/foreign-json.ts";
import { mendArguments } from "../../bridge/mend.ts";
import { modelName } from "../../bridge/names.ts";
import type { JsonObject } from "../../core/json.ts";
import { badArguments, invalid, notStarted, type Outcome } from "../../core/outcomes.ts";
import { didYouMean } from "../../core/text.ts";
import type { Catalog, CatalogTool } from "../../mcp/catalog.ts";
import { markIn } from "../../policy/redact.ts";
import { fillHandles } from "./handles.ts";
import type { Call } from "./result.ts";
import type { Run } from "./run.ts";

export interface Vetted {
  tool: CatalogTool;
  /** As the server takes them. */
  args: JsonObject;
}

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
  const flaw = flawOfCall(run, call);
  if (flaw) return badArguments(tool.id, flaw);
  const vetted = await vetInput(run, tool, call);
  if ("tool" in vetted) return vetted;
  const mended = await vetInput(run, tool, { ...call, input: mendArguments(call.input, tool.inputSchema) });
  return "tool" in mended ? mended : vetted;
}

/** Why the call's arguments could not reach a tool as they were written. */
export function flawOfCall({ history }: Run, { id, input, flaw }: Call): string | undefined {
  return flaw ?? history.lastReply?.flaws?.find((one) => one.id === id)?.flaw ?? flawOf(input);
}

async function vetInput(run: Run, tool: CatalogTool, { id, input, parent }: Call): Promise<Vetted | Outcome> {
  const args = await fillHandles(run, tool.toServerArgs(input), !parent && run.history.callIds.has(id));
  if (typeof args === "string") return badArguments(tool.id, args);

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
