// Carries out the host's own tools.
import pLimit from "p-limit";
import { mendArguments } from "../../bridge/mend.ts";
import { checkValue } from "../../bridge/validate.ts";
import type { NamedTool } from "../../core/facts.ts";
import { Lanes, type Place } from "../../core/lanes.ts";
import { realName } from "../../core/text.ts";
import { READ_RESULT, RUN_CODE, SEARCH_TOOLS, SUMMARIZE } from "../../host-tools/registry.ts";
import { readStored } from "../../host-tools/results/read.ts";
import { callServer, halted, settle } from "./call.ts";
import { badArguments, invalid, type Outcome, unknown } from "./outcomes.ts";
import { definitionOf, INSTRUCTIONS_ID, loadable } from "./prompt.ts";
import { type Call, resultText } from "./result.ts";
import type { Run } from "./run.ts";
import { syncTools } from "./tools.ts";
import { resolveTool } from "./vet.ts";

const DEFAULT_HITS = 5;
const MOST_HITS = 25;
const INNER_CALLS_AT_ONCE = 16;

/** Undefined if the call is not to one of the host's tools. */
export async function callHost(run: Run, call: Call): Promise<Outcome | undefined> {
  // The prompt decides, since the window that set its tools may have changed since.
  if (run.history.tools.get(call.name)?.source || !run.history.tools.has(call.name)) return undefined;
  if (call.name === SUMMARIZE.name) return invalid("No summary was asked for. Go on with the task.");
  const codeMode = run.parts.config.context.codeMode !== false;
  const tool = [SEARCH_TOOLS, READ_RESULT, ...(codeMode ? [RUN_CODE] : [])].find(
    ({ name }) => name === call.name,
  );
  if (!tool) return undefined;
  const schema = tool.input_schema;
  const problem = await checkValue(schema, call.input);
  const input = problem ? mendArguments(call.input, schema) : call.input;
  if (problem && (await checkValue(schema, input))) return badArguments(tool.name, problem);
  if (run.signal.aborted) return halted(run);
  if (tool === SEARCH_TOOLS) return search(run, input as { query: string; limit?: number });
  if (tool === READ_RESULT) return read(run, input as { id: string; pattern?: string; offset?: number });
  return code(run, call.id, (input as { code: string }).code);
}

/** A script may call any server, so it runs alone. */
export function placeOf(run: Run, name: string): Place {
  if (name === RUN_CODE.name) return { lane: undefined, readOnly: false };
  const tool = run.catalog && resolveTool(run, run.catalog, name);
  return tool ? { lane: tool.server.name, readOnly: tool.safe } : { lane: "", readOnly: true };
}

/** What the model must know of a script that did not finish. */
export function callsMadeBy(run: Run, id: string): string[] {
  const counts = new Map<string, number>();
  for (const { intent, result } of run.history.conversation.records.values()) {
    if (intent?.parent !== id) continue;
    const kind = `${intent.tool} (${!result || result.status === "unknown" ? "outcome unknown" : result.status})`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
  }
  const list = [...counts].map(([kind, count]) => `${count} × ${kind}`).join(", ");
  return list ? [`The script had already made these calls, which are not undone: ${list}.`] : [];
}

async function search(run: Run, { query, limit }: { query: string; limit?: number }): Promise<Outcome> {
  const catalog = await syncTools(run);
  if (!catalog) return halted(run);
  const { history } = run;
  const offered = new Map<string, NamedTool>();
  for (const named of history.tools.values()) {
    if (named.source && !named.gone && !history.withdrawn.has(named.name))
      offered.set(realName(named.source), named);
  }
  const byAlias = history.tools.get(query.trim())?.source;
  // A list of names loads them all.
  const listed = /^[\w.-]+(, ?[\w.-]+)+$/.test(query.trim()) ? query.split(",").length : 0;
  const most = Math.min(Math.max(1, limit ?? Math.max(listed, DEFAULT_HITS)), MOST_HITS);
  const found = await catalog.search(
    byAlias ? realName(byAlias) : query,
    most + catalog.tools.length - offered.size,
  );
  const best = found.filter((tool) => offered.has(tool.id)).slice(0, most);
  const hits = loadable(best, run.sizes).map((tool) => ({ tool, name: offered.get(tool.id)?.name ?? "" }));
  if (hits.length === 0)
    return { status: "ok", text: "No tool matches. Try other words, or a server's name." };

  const unsent = hits.filter(({ name }) => !history.tools.get(name)?.definition);
  if (unsent.length > 0) {
    await run.record({
      type: "tools",
      tools: unsent.map(({ name, tool }) => ({ name, definition: definitionOf(name, tool, true) })),
    });
  }
  const deferred = hits.filter(({ name }) => "defer_loading" in (history.tools.get(name)?.definition ?? {}));
  if (deferred.length === 0)
    return { status: "ok", text: `Loaded and ready to call: ${hits.map(({ name }) => name).join(", ")}` };
  return {
    status: "ok",
    text: "",
    blocks: deferred.map(({ name }) => ({ type: "tool_reference", tool_name: name })),
  };
}

async function textFor(run: Run, id: string): Promise<string | undefined> {
  const shelf = run.catalog?.shelves.find(({ server }) => INSTRUCTIONS_ID + server.name === id);
  return shelf ? shelf.listing.instructions : resultText(run, id);
}

const noResult = (id: string) => `This run has no result "${id}". Use the id that the preview gives.`;

async function read(
  run: Run,
  { id, ...where }: { id: string; pattern?: string; offset?: number },
): Promise<Outcome> {
  const text = await textFor(run, id);
  return text === undefined
    ? invalid(noResult(id))
    : { status: "ok", text: readStored(text, where, run.sizes.pageBytes) };
}

async function code(run: Run, id: string, script: string): Promise<Outcome> {
  const { runCode } = await import("../../host-tools/code/run.ts");
  await run.record({ type: "intent", id, tool: RUN_CODE.name, args: { code: script }, by: "the host" });
  run.emit({ type: "call", id, tool: RUN_CODE.name, args: { code: script } });
  const [lanes, atOnce] = [new Lanes(), pLimit(INNER_CALLS_AT_ONCE)];
  let count = 0;
  let fault: unknown;
  const { text, isError } = await runCode(script, {
    signal: run.signal,
    async call(name, input) {
      const inner = { id: `${id}-${++count}`, parent: id, name, input };
      const outcome = await lanes
        .run(placeOf(run, name), () => atOnce(() => settle(run, inner, () => callServer(run, inner))))
        .catch((error) => {
          // Broken storage is not the script's to catch.
          fault ??= error;
          throw error;
        });
      if (outcome.status !== "ok") throw new Error(outcome.text);
      return { text: outcome.text, data: outcome.data };
    },
    async readResult(key) {
      const stored = await textFor(run, key);
      if (stored === undefined) throw new Error(noResult(key));
      return stored;
    },
  });
  if (fault) throw fault;
  if (!isError) return { status: "ok", text };
  const notes = callsMadeBy(run, id);
  return run.signal.aborted
    ? { ...unknown("the script was stopped"), notes }
    : { status: "error", text, notes };
}
