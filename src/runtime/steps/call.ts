// The one path for a call to a server's tool, whoever makes it: vet, permit, record the intent, call, convert.
import { bridgeResult } from "../../bridge/result.ts";
import { isFull } from "../../core/guards.ts";
import { notStarted, type Outcome, overtakenByPause, TOOL_ERROR, unknown } from "../../core/outcomes.ts";
import type { CatalogTool } from "../../mcp/catalog.ts";
import type { CallOptions, CallOutcome } from "../../mcp/types.ts";
import { unlessAborted } from "../../platform/abort.ts";
import { dataOf, metaOf, notesOf, undoOf } from "./builtin.ts";
import { afterCall, beforeCall } from "./call-hooks.ts";
import { followBatch } from "./flags.ts";
import { permit } from "./permit.ts";
import { outdated } from "./preview.ts";
import { heldBack, isAsLeft } from "./restarts.ts";
import { type Call, recordResult } from "./result.ts";
import type { Run } from "./run.ts";
import { traced } from "./traced.ts";
import { type Vetted, vet } from "./vet.ts";

/** Does `work`, and records its outcome as the call's result. A script's call that waits for approval has none yet. */
export async function settle(run: Run, call: Call, work: () => Promise<Outcome>): Promise<Outcome> {
  const started = performance.now();
  const outcome = run.parts.redactor.clean(
    run.hooks.recorded?.(call.id) ?? (await traced(work, ({ inCall }) => inCall(run, call, work))),
  );
  if (!(call.parent && outcome.pending))
    await recordResult(run, call, outcome, Math.round(performance.now() - started));
  return outcome;
}

/** Whether no call may start. */
export function isStopped(run: Run): boolean {
  return run.signal.aborted || isFull(run.history.state);
}

export function halted(run: Run): Outcome {
  if (!run.halted) return notStarted("the run reached its disk limit");
  return notStarted(
    run.halted.outcome === "limit" ? "the run reached its time limit" : "the run was interrupted",
  );
}

export async function callServer(run: Run, call: Call): Promise<Outcome> {
  const { id, parent } = call;
  const catalog = await unlessAborted(run.parts.servers.catalog(), run.signal);
  if (!catalog || isStopped(run)) return halted(run);
  const vetted = await vet(run, catalog, call);
  if ("status" in vetted) return vetted;
  await followBatch(run);
  const permission = await permit(run, id, vetted);
  if ("refused" in permission) return { ...permission.refused, toolId: vetted.tool.id };
  const { tool, args } = vetted;
  if ("pending" in permission) {
    const throws = parent && run.hooks.scriptsNeverPause;
    const next = throws ? "Make this call directly, outside run_code" : "Make this call again, by itself";
    const outcome = notStarted(
      `${tool.id} needs approval, and nobody is here to give it`,
      `${next}, so that the user can be asked.`,
    );
    return parent && !throws ? { ...outcome, pending: [{ ...permission.pending, parent }] } : outcome;
  }
  if (call.overtaken) return { ...overtakenByPause(), toolId: tool.id };

  const about = { id, parent, tool: tool.id, args };
  const refused = isStopped(run)
    ? undefined
    : ((await beforeCall(run, about)) ?? (await outdated(run, id, vetted)));
  if (refused) return { ...refused, toolId: tool.id };
  if (isStopped(run)) return halted(run);
  await run.record(
    { type: "intent", id, parent, tool: tool.id, args, by: permission.allowedBy, undo: undoOf(tool) },
    !tool.safe,
  );
  run.emit({ type: "call", id, parent, tool: tool.id, args });
  if (run.signal.aborted) return halted(run);
  const answer = await run.parts.servers
    .server(tool.server)
    .call(tool.name, args, callOptions(run, call, vetted));
  for (const note of answer.notes) run.notice(note);
  if (answer.kind === "held") return heldBack(tool.server);
  return { ...(await afterCall(run, about, await outcomeOf(answer, tool))), session: answer.session };
}

async function outcomeOf(
  answer: Exclude<CallOutcome, { kind: "held" }>,
  tool: CatalogTool,
): Promise<Outcome> {
  const { notes } = answer;
  switch (answer.kind) {
    case "unsent":
      return { ...notStarted(answer.message, "Try once more, then go on without this server."), notes };
    case "unknown":
      return { ...unknown(answer.message), notes };
    case "rejected":
      return { status: "error", text: answer.message, notes: [...notes, TOOL_ERROR] };
    case "result": {
      const { text, media, data, own, isError } = await bridgeResult(answer.result);
      return {
        status: isError ? "error" : "ok",
        text,
        blocks: media,
        data: dataOf(tool, answer.result) ?? data,
        own,
        notes: [...notes, ...(isError ? [TOOL_ERROR] : notesOf(tool, answer.result))],
      };
    }
  }
}

function callOptions(run: Run, call: Call, vetted: Vetted): CallOptions {
  const [{ id, parent }, { tool }] = [call, vetted];
  const { elicit } = run.hooks;
  return {
    signal: run.signal,
    run: run.id,
    user: run.parts.user,
    // The model is told of a restart beside a read's result. A script would pass that result on unseen.
    accepts: (session) => (tool.safe && !parent) || isAsLeft(run, tool.server, session),
    async stillApproved() {
      const { tools } = await run.parts.servers.toolsOf(tool.server);
      return tools.some(({ name, hash }) => name === tool.name && hash === tool.hash);
    },
    meta: metaOf(run, call, vetted),
    onProgress: ({ progress, total, message }) =>
      run.emit({ type: "progress", id, progress, total, message }),
    elicit:
      elicit &&
      (async (question, signal) => {
        const ask = () => elicit(run.parts.redactor.clean(question), signal);
        return (await run.askPerson(ask, signal)) ?? { action: "cancel" };
      }),
  };
}
