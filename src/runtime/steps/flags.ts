// The flags that hold for a run: its own or its batch's, with what it was opened with, under a worker's ceilings.
import { configSchema } from "../../config/schema.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { FactBody, Flags, Limits } from "../../core/facts.ts";
import { canonical } from "../../core/json.ts";
import type { Terms } from "../../store/batches.ts";
import type { Run } from "./run.ts";

export const REPLACED = "Its row has left the batch, or has changed and a later run takes its place.";

/** A run keeps its flags, but a batch's run takes the batch's latest in their place. */
export function flagsFor({ history, hooks, given, parts }: Run, terms: Terms | undefined): Flags {
  const base = terms?.flags
    ? { model: parts.config.model, ...terms.flags, dryRun: terms.dryRun ?? history.flags.dryRun }
    : history.flags;
  const flags = merged(base, given);
  const { ceilings = {} } = hooks;
  for (const key of ["maxTurns", "maxCostUsd", "maxSeconds"] as const) {
    const most = ceilings[key];
    if (most !== undefined) flags[key] = Math.min(most, flags[key] ?? most);
  }
  return { ...flags, dryRun: ceilings.dryRun || flags.dryRun || undefined };
}

function merged(old: Flags, next: Flags): Flags {
  const join = (a: string[] = [], b: string[] = []) =>
    a.length + b.length > 0 ? [...new Set([...a, ...b])] : undefined;
  return {
    model: next.model ?? old.model,
    provider: next.provider ?? old.provider,
    maxTurns: next.maxTurns ?? old.maxTurns,
    maxCostUsd: next.maxCostUsd ?? old.maxCostUsd,
    maxSeconds: next.maxSeconds ?? old.maxSeconds,
    maxRepeats: next.maxRepeats ?? old.maxRepeats,
    dryRun: next.dryRun ?? old.dryRun,
    allow: join(old.allow, next.allow),
    deny: join(old.deny, next.deny),
  };
}

export function limitsOf(base: Limits, flags: Flags): Limits {
  if (Object.keys(base).every((key) => flags[key as keyof Limits] === undefined)) return base;
  const wanted = Object.entries(base).map(([key, value]) => [key, flags[key as keyof Limits] ?? value]);
  const parsed = configSchema.shape.limits.safeParse(Object.fromEntries(wanted), { jitless: true });
  if (parsed.success) return parsed.data;
  throw new ToolhelmError(
    "usage",
    parsed.error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`).join("\n"),
  );
}

/** The fact that puts a batch's new rules and limits in place of the run's, if they differ. */
export function changeTo({ history, parts }: Run, next: Flags): FactBody[] {
  // A dry run ends only with a word to the model, when the run is opened.
  const flags = { ...next, dryRun: history.flags.dryRun };
  if (canonical(flags) === canonical(history.flags)) return [];
  return [{ type: "flags", flags, limits: limitsOf(parts.config.limits, flags) }];
}

/** Before each request and call, since the batch may have been run again with other flags, or other tasks. */
export async function followBatch(run: Run): Promise<void> {
  const terms = await run.parts.batch?.terms();
  if (terms?.stopped) return run.halt({ outcome: "interrupted", reason: REPLACED });
  if (!terms?.flags || terms.revision === run.revision) return;
  // What the run was opened with came from an earlier command.
  [run.given, run.revision] = [{}, terms.revision];
  const facts = changeTo(run, flagsFor(run, terms));
  if (facts.length === 0) return;
  await run.record(facts);
  run.setAlarm();
}
