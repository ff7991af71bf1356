// Keeps what the model knows of the tools in step with the servers, without ever editing the prompt's prefix.
import { modelName } from "../bridge/names.ts";
import { definitionOf, makeSetup, sourceOf } from "../context/prompt.ts";
import type { Ending, FactBody, NamedTool, Setup } from "../core/facts.ts";
import { clip } from "../core/text.ts";
import type { Catalog, CatalogTool } from "../mcp/catalog.ts";
import { unlessAborted } from "../platform/abort.ts";
import type { Run } from "./run.ts";

const NOTE_CHARS = 4000;
const DEFERRED_AT_ONCE = 100;

export function setupFor(run: Run, catalog: Catalog): Setup {
  const now = new Date();
  const today = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const { outputSchema } = run.history.header ?? {};
  const offers = (tool: CatalogTool) => run.policy.offers(tool);
  return run.parts.redactor.clean(
    makeSetup(run.parts.config, catalog, { model: run.modelName, offers, today, outputSchema }),
  );
}

/** Waits for the servers. Gives an ending if the run cannot go on with them. */
export async function ready(run: Run): Promise<Ending | undefined> {
  const first = !run.catalog;
  const catalog = await unlessAborted(run.parts.servers.catalog(), run.signal);
  if (!catalog) return run.halted;
  if (first) {
    for (const { server, message } of catalog.failures)
      run.notice(`The server "${server.name}" is unavailable: ${message}`);
    if (catalog.unusable)
      return { outcome: "unavailable", reason: `${catalog.unusable} \`toolhelm check\` shows more.` };
    for (const text of [
      ...catalog.shelves.flatMap((shelf) => shelf.problems),
      ...run.policy.unmatched(catalog),
    ])
      run.notice(text);
  }
  await takeIn(run, catalog);
  return undefined;
}

/** Takes in any change to the servers' lists. Undefined if the run is halted first. */
export async function syncTools(run: Run): Promise<Catalog | undefined> {
  const catalog = await unlessAborted(run.parts.servers.catalog(), run.signal);
  if (catalog) await takeIn(run, catalog);
  return catalog;
}

async function takeIn(run: Run, catalog: Catalog): Promise<void> {
  if (run.catalog === catalog) return;
  run.catalog = catalog;
  const facts = run.history.setup
    ? changes(run, catalog)
    : [{ type: "setup" as const, ...setupFor(run, catalog) }];
  if (facts.length > 0) await run.record(facts);
}

function changes(run: Run, catalog: Catalog): FactBody[] {
  const { tools: known, setup } = run.history;
  const updates: NamedTool[] = [];
  const [added, gone, reworded]: [string[], string[], string[]] = [[], [], []];
  const seen = new Set<CatalogTool>();
  for (const { name, source, definition, gone: wasGone } of known.values()) {
    if (!source) continue;
    const tool = catalog.get(source);
    if (tool) seen.add(tool);
    if (tool ? !wasGone && tool.hash === source.hash : wasGone) continue;
    updates.push(tool ? { name, source: sourceOf(tool) } : { name, gone: true });
    if (!tool) gone.push(name);
    else if (tool.hash === source.hash) added.push(name);
    else if (definition)
      reworded.push(`This tool has changed, and is now: ${JSON.stringify(definitionOf(name, tool, false))}`);
  }
  const taken = new Set(known.keys());
  for (const tool of catalog.tools.filter((one) => !seen.has(one) && run.policy.offers(one))) {
    const name = modelName(tool.server.name, tool.name, taken);
    taken.add(name);
    added.push(name);
    const send = !setup?.plain && added.length <= DEFERRED_AT_ONCE;
    updates.push({
      name,
      source: sourceOf(tool),
      ...(send && { definition: definitionOf(name, tool, true) }),
    });
  }
  if (updates.length === 0) return [];
  const lines = [
    added.length > 0 && `New tools, which search_tools loads: ${added.join(", ")}`,
    gone.length > 0 && `No longer available: ${gone.join(", ")}`,
    ...reworded,
  ];
  const text = lines.flatMap((line) => (line ? clip(line, NOTE_CHARS) : [])).join("\n");
  return [
    { type: "tools", tools: updates },
    ...(text ? [{ type: "note" as const, text: clip(text, 4 * NOTE_CHARS) }] : []),
  ];
}
