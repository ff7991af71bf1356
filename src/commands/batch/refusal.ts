// A rerun that is refused still takes permissions away from the runs that the workers have, and says that they go on.
import { ToolhelmError } from "../../core/errors.ts";
import type { Flags } from "../../core/facts.ts";
import { plural } from "../../core/text.ts";
import { createRules } from "../../policy/rules.ts";
import { termsOf } from "../../store/postgres-batch.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { withDatabase } from "../shared/store.ts";
import type { TemporalOptions } from "../worker/sdk.ts";
import { liveAttempts } from "./attempts.ts";
import { Output } from "./output.ts";
import { LostName } from "./start.ts";

const UNCHANGED =
  "Any runs that the workers have go on, under the earlier flags. Ctrl-C in a command that waits for them stops them, as does `temporal workflow cancel -w RUN_ID`.";

/** Gives the error to report in place of `refusal`. */
export async function restrain(
  refusal: ToolhelmError,
  flags: Flags,
  options: TemporalOptions & { out: string },
): Promise<ToolhelmError> {
  const note = await withDatabase(options, async (store) => {
    const batch = refusal instanceof LostName ? refusal.batch : await batchBehind(options.out, store);
    const live = batch ? await narrow(batch, flags, store) : 0;
    if (live === 0) return undefined;
    const server = options.temporal ? ` --address ${options.temporal} --namespace ${options.namespace}` : "";
    return `The workers go on with ${plural(live, "run")} of ${batch}, under this command's --deny and without any --allow that it leaves out. To stop them:\ntemporal workflow cancel${server} --query "WorkflowId STARTS_WITH '${batch}'"`;
  }).catch(() => options.temporal && UNCHANGED);
  return note ? new ToolhelmError(refusal.code, `${refusal.message}\n${note}`) : refusal;
}

async function batchBehind(name: string, store: PostgresStore): Promise<string | undefined> {
  const output = await Output.open(name);
  const named = await output.batch().catch(() => undefined);
  output.close();
  return named ?? (await store.unfinished()).find(({ out }) => out === output.path)?.batch;
}

/** Grants nothing. Gives the number of runs that go on. */
async function narrow(batch: string, flags: Flags, store: PostgresStore): Promise<number> {
  const record = await store.openBatch(batch);
  if (!record) return 0;
  try {
    const live = await liveAttempts(record, store);
    if (!live[0]) return 0;
    // Format 1 kept the flags with each run.
    const before = (await termsOf(store.database, batch, live[0].run)).flags ?? { ...flags, allow: [] };
    await record.configure({
      ...before,
      allow: before.allow?.filter((rule) => flags.allow?.includes(rule)),
      deny: [...new Set([...(before.deny ?? []), ...(flags.deny ?? [])])].filter(isWellFormed),
    });
    return live.length;
  } finally {
    await record.close();
  }
}

function isWellFormed(rule: string): boolean {
  try {
    createRules({ deny: [rule] });
    return true;
  } catch {
    return false;
  }
}
