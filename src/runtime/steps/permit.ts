// Decides whether a vetted call may run, asking a person where the rules say so.
import type { Tool } from "@anthropic-ai/sdk/resources/messages";
import { copyOf } from "../../core/copy.ts";
import { BY_RESUME, type PendingCall } from "../../core/facts.ts";
import { denied, notStarted, type Outcome, skipped } from "../../core/outcomes.ts";
import { describeChanges } from "../../policy/changes.ts";
import { changed, type Ruling } from "../../policy/policy.ts";
import { previewOf } from "./preview.ts";
import { carryApproval } from "./restarts.ts";
import type { Run } from "./run.ts";
import type { Vetted } from "./vet.ts";

export type Permit = { allowedBy: string } | { refused: Outcome } | { pending: PendingCall };

/** `ahead` are the calls of the same reply that are to run first. */
export async function permit(run: Run, id: string, vetted: Vetted, ahead: Vetted[] = []): Promise<Permit> {
  await carryApproval(run, id, vetted);
  const first = await rule(run, id, vetted);
  const { approve } = run.hooks;
  if (!("pending" in first)) return first;
  const withDiff = async (call: PendingCall) => ({ ...call, ...(await previewOf(run, id, vetted, ahead)) });
  if (!approve) return { pending: await withDiff(first.pending) };
  const answered = await run.askPerson(async () => {
    // An answer about another call may have settled this one while it waited its turn.
    const now = await rule(run, id, vetted);
    if (!("pending" in now)) return now;
    const { basis } = await run.policy.decide(vetted.tool, vetted.args);
    const canRemember = basis !== "rule" && basis !== "path";
    const pending = await withDiff(now.pending);
    const answer = await approve(copyOf(run.parts.redactor.clean({ ...pending, canRemember })), run.signal);
    if (run.signal.aborted) return undefined;
    if (answer === "later") return { pending };
    // Whatever is not a clear yes is a no.
    const choice =
      answer === true
        ? "once"
        : answer === "once" || answer === "run" || answer === "always"
          ? answer
          : "deny";
    if (choice === "always" && canRemember) await pinTool(run, vetted.tool, true);
    const reason = (typeof answer === "object" && answer?.deny) || undefined;
    await run.record({
      type: "decision",
      id,
      tool: vetted.tool.id,
      hash: vetted.tool.hash,
      effect: pending.effect,
      choice,
      by: "the user",
      reason,
    });
    return rule(run, id, vetted);
  });
  return answered ?? { refused: notStarted("the run was interrupted") };
}

async function pinTool(run: Run, tool: Vetted["tool"], always: boolean): Promise<void> {
  if (!run.parts.transient) await run.policy.pins.set(tool, always);
}

/** Runs again just before the call, since an earlier call may have changed what a path leads to. */
async function rule(run: Run, id: string, { tool, args }: Vetted): Promise<Permit> {
  const { policy, history } = run;
  let ruling: Ruling = await policy.decide(tool, args);
  if (ruling.effect === "deny") return { refused: denied(`the ${ruling.by}`) };
  if (ruling.effect === "skip") return { refused: skipped(ruling.by) };

  const { decision } = history.conversation.records.get(id) ?? {};
  if (decision?.choice === "deny") return { refused: denied("the user", decision.reason) };
  if (decision?.hash === tool.hash) {
    // Allowing a changed tool on resume renews its standing approval, or a nightly job could never go on.
    const pin = decision.by === BY_RESUME ? await policy.pins.get(tool) : undefined;
    if (pin && pin.hash !== tool.hash) await pinTool(run, tool, pin.always);
    return { allowedBy: `the user (${decision.by === BY_RESUME ? "on resume" : decision.choice})` };
  }

  const accepted = history.accepted.get(tool.id);
  // An "always" that the store no longer has was taken back.
  const forgotten = accepted?.always && ruling.basis === "default" && !run.parts.transient;
  if (accepted?.allowed && !forgotten && accepted.hash === tool.hash && ruling.basis !== "path")
    return { allowedBy: "the user (for this run)" };
  let now: unknown = tool.original;
  if (ruling.basis === "flag" && accepted && accepted.hash !== tool.hash) {
    // A flag allows the tool as the run first met it.
    const met = [...history.tools.values()].find(
      ({ source }) => source?.server === tool.server.name && source.tool === tool.name,
    );
    const { description, input_schema } = (met?.definition ?? {}) as Partial<Tool>;
    ruling = changed({ description, inputSchema: input_schema });
    now = { description: tool.description, inputSchema: tool.inputSchema };
  }
  if (ruling.effect === "allow") {
    if (ruling.basis === "rule" && !tool.safe && !tool.server.builtin && !(await policy.pins.get(tool)))
      await pinTool(run, tool, false);
    return { allowedBy: ruling.by };
  }
  const changes = ruling.basis === "changed" ? await describeChanges(ruling.before, now) : undefined;
  return {
    pending: {
      id,
      server: tool.server.name,
      tool: tool.name,
      args,
      hash: tool.hash,
      why: ruling.by,
      changes,
    },
  };
}
