// Carries out a call to one of the host's own tools.
import pLimit from "p-limit";
import { mendArguments } from "../../bridge/mend.ts";
import { checkValue } from "../../bridge/validate.ts";
import { rounded } from "../../core/json.ts";
import { Lanes, type Place } from "../../core/lanes.ts";
import { badArguments, type Outcome } from "../../core/outcomes.ts";
import { RUN_CODE } from "../../core/undone.ts";
import { hostToolNamed } from "../../host-tools/registry.ts";
import type { HostTool, ToolContext } from "../../host-tools/tool.ts";
import { callServer, halted, isStopped, settle } from "./call.ts";
import { INSTRUCTIONS_ID } from "./prompt.ts";
import type { Call } from "./result.ts";
import type { Run } from "./run.ts";
import { syncTools } from "./tools.ts";
import { resultText, resultValue, valueOfOutcome } from "./values.ts";
import { flawOfCall, resolveTool } from "./vet.ts";

const INNER_CALLS_AT_ONCE = 16;

/** The run's prompt decides, since the window that chose its tools may have changed. A setting still has its say. */
function hostToolOf({ history, parts }: Run, name: string): HostTool | undefined {
  // That setting is about the model's code, and not the user's.
  if (history.conversation.script && name === RUN_CODE) return hostToolNamed(name);
  const tool = history.tools.has(name) ? hostToolNamed(name) : undefined;
  return tool?.exclusive && parts.config.context.codeMode === false ? undefined : tool;
}

/** Undefined if the call is not to one of the host's tools. */
export async function callHost(run: Run, call: Call): Promise<Outcome | undefined> {
  const tool = hostToolOf(run, call.name);
  if (!tool) return undefined;
  const flaw = flawOfCall(run, call);
  if (flaw) return badArguments(call.name, flaw);
  const schema = tool.definition.input_schema;
  const problem = await checkValue(schema, call.input);
  const input = problem ? mendArguments(call.input, schema) : call.input;
  if (problem && (await checkValue(schema, input))) return badArguments(call.name, problem);
  if (isStopped(run)) return halted(run);
  return (await tool.run(rounded(input) as never, contextOf(run, call))) ?? halted(run);
}

export function placeOf(run: Run, name: string): Place {
  if (hostToolOf(run, name)?.exclusive) return { lane: undefined, readOnly: false };
  const tool = run.catalog && resolveTool(run, run.catalog, name);
  return tool ? { lane: tool.server.name, readOnly: tool.safe } : { lane: "", readOnly: true };
}

function contextOf(run: Run, { id, name: tool }: Call): ToolContext {
  const [lanes, atOnce] = [new Lanes(), pLimit(INNER_CALLS_AT_ONCE)];
  let count = 0;
  let overtaken = false;
  const instructions = (key: string) =>
    run.catalog?.servers.find(({ server }) => INSTRUCTIONS_ID + server.name === key)?.listing.instructions;
  return {
    id,
    history: run.history,
    sizes: run.sizes,
    signal: run.signal,
    record: (fact) => run.record(fact),
    catalog: () => syncTools(run),
    textOf: async (key) => instructions(key) ?? resultText(run, key),
    async valueOfResult(key) {
      const text = instructions(key);
      return text === undefined ? resultValue(run, key) : { text };
    },
    async begin(args) {
      await run.record({ type: "intent", id, tool, args, by: "the host" });
      run.emit({ type: "call", id, tool, args });
    },
    async callServer(name, input, flaw) {
      const inner = { id: `${id}-${++count}`, parent: id, name, input, flaw };
      const make = async () => {
        const outcome = await callServer(run, { ...inner, overtaken });
        // What the script has queued may depend on the call that waits.
        overtaken ||= outcome.pending !== undefined;
        return outcome;
      };
      const outcome = await lanes.run(placeOf(run, name), () => atOnce(() => settle(run, inner, make)));
      return { ...outcome, value: valueOfOutcome(outcome) };
    },
  };
}
