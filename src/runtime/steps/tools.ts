// Keeps what the model knows of the tools in step with the servers, without ever editing the prompt's prefix.
import { modelName } from "../../bridge/names.ts";
import type { Config } from "../../config/types.ts";
import { textOf } from "../../core/blocks.ts";
import type { Ending, FactBody, NamedTool, Setup } from "../../core/facts.ts";
import { isMidStep } from "../../core/submitted.ts";
import { clip } from "../../core/text.ts";
import {
  deferredOf,
  definitionOf,
  fitting,
  loadable,
  searchCatalog,
} from "../../host-tools/search/definitions.ts";
import type { Catalog, CatalogTool } from "../../mcp/catalog.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { connect } from "./connect.ts";
import { savedNotes } from "./notes.ts";
import { sharedSetup, sourceOf } from "./prompt.ts";
import { recentTools } from "./recent.ts";
import { formatOf } from "./request.ts";
import type { Run } from "./run.ts";

const NOTE_CHARS = 4000;
/** How many tools a local model is given for the words of its task. */
const PRELOADED = 5;

const learned = new WeakMap<Run, Promise<[recent: string[], notes: string[]]>>();

export async function setupFor(run: Run, catalog: Catalog): Promise<Setup> {
  const { endpoint, sizes, parts } = run;
  const now = new Date();
  const today = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  const offered = catalog.tools.filter((tool) => run.policy.offers(tool));
  const deferred = deferredOf(offered, sizes);
  const defers = deferred.size > 0;
  // Read once, since the prompt of an early request must come out the same when it is made again.
  const known = learned.get(run) ?? Promise.all([defers ? recentTools(run) : [], savedNotes(run, catalog)]);
  learned.set(run, known);
  const [recent, notes] = await known;
  const used = recent.flatMap((id) => catalog.named(id) ?? []).filter((tool) => deferred.has(tool));
  for (const tool of fitting(used, sizes.recentTokens)) deferred.delete(tool);
  // A small model seldom thinks of searching, and each turn takes it a long time.
  if (endpoint.local && deferred.size > 0) {
    const task = textOf(run.history.asked[0]?.slice(0, 1) ?? []);
    const hits = await searchCatalog(catalog, task, PRELOADED + catalog.tools.length - deferred.size);
    const waiting = hits.flatMap(({ tool }) => (deferred.has(tool) ? tool : [])).slice(0, PRELOADED);
    for (const tool of loadable(waiting, sizes)) deferred.delete(tool);
  }
  const formatted = formatOf(run) !== undefined;
  const details = { model: run.target.model, endpoint, today, offered, deferred, formatted, defers, notes };
  return parts.redactor.cleanSetup(sharedSetup(parts.config, catalog, details));
}

/** Waits for the endpoint, while the servers start, and then for them. */
export async function readyToGenerate(run: Run): Promise<Ending | undefined> {
  run.parts.servers.catalog().catch(() => {});
  return (await connect(run)) ?? ready(run, true);
}

/** Waits for the servers. Gives an ending if the run cannot go on with them. */
export async function ready(run: Run, fresh = false): Promise<Ending | undefined> {
  const first = !run.catalog;
  const catalog = await unlessAborted(run.parts.servers.catalog(fresh), run.signal);
  if (!catalog) return run.halted;
  if (first) {
    for (const { server, message } of catalog.failures)
      run.notice(`The server "${server.name}" is unavailable: ${message}`);
    if (catalog.unusable)
      return { outcome: "unavailable", reason: `${catalog.unusable} \`toolhelm check\` shows more.` };
    for (const text of [
      ...catalog.servers.flatMap((offer) => offer.problems),
      ...unmatchedRules(run, catalog),
    ])
      run.notice(text);
  }
  if (!isMidStep(run.history.state)) await takeIn(run, catalog);
  return undefined;
}

const complaints = new WeakMap<Catalog, { config: Config; flags: string; texts: string[] }>();

/** Each rule is tried on each tool, which the next run with the same rules need not do again. */
function unmatchedRules(run: Run, catalog: Catalog): string[] {
  const [{ config }, flags] = [run.parts, JSON.stringify(run.history.flags)];
  const known = complaints.get(catalog);
  if (known?.config === config && known.flags === flags) return known.texts;
  const texts = run.policy.unmatched(catalog);
  complaints.set(catalog, { config, flags, texts });
  return texts;
}

/** Takes in any change to the servers' lists. Undefined if the run is halted first. */
export async function syncTools(run: Run): Promise<Catalog | undefined> {
  const catalog = await unlessAborted(run.parts.servers.catalog(), run.signal);
  if (catalog) await takeIn(run, catalog);
  return catalog;
}

async function takeIn(run: Run, catalog: Catalog): Promise<void> {
  const { setup, conversation } = run.history;
  if (run.catalog === catalog && setup) return;
  run.catalog = catalog;
  const facts: FactBody[] = setup ? changes(run, catalog) : [];
  // The prompt depends on the endpoint, which the user's script has no need to know.
  if (!setup && !conversation.script) facts.push({ type: "setup", ...(await setupFor(run, catalog)) });
  const servers = catalog.failures.map(({ server }) => server.name);
  if (servers.some((name) => !run.history.missingServers.has(name)))
    facts.unshift({ type: "missing", servers });
  if (facts.length > 0) await run.record(facts);
}

function changes(run: Run, catalog: Catalog): FactBody[] {
  const { tools: known } = run.history;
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
    updates.push({ name, source: sourceOf(tool) });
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
