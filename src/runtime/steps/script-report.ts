// Tells the model where a script left off, so that it does the rest and repeats nothing.
import type { Ending, FactBody } from "../../core/facts.ts";
import { stringifyExact } from "../../core/json.ts";
import { BY_PAUSE } from "../../core/outcomes.ts";
import { startsOver } from "../../core/script.ts";
import { clip } from "../../core/text.ts";
import { preview } from "../../host-tools/results/preview.ts";
import type { Run } from "./run.ts";

const ARGS_CHARS = 300;

/** The note for a round whose script was stopped for approval, or was the user's and left the task undone. */
export async function reportOnScript(run: Run, verdict: Ending | undefined): Promise<FactBody[]> {
  const { waiting, records, script: own } = run.history.conversation;
  const script = own?.id ?? waiting[0]?.parent;
  if (!script || verdict?.outcome === "done") return [];
  if (run.history.script && startsOver(run.history.script)) return [];
  const results = waiting.flatMap(({ id }) => records.get(id)?.result ?? []);
  const line = (label: string, some: typeof results) =>
    some.length > 0 ? `${label}: ${[...new Set(some.map(({ tool }) => tool))].join(", ")}.` : [];
  const allowed = results.filter(({ by }) => by === BY_PAUSE);
  const denied = results.filter(({ status }) => status === "denied");
  const text = [
    verdict?.reason ?? [],
    line("Now allowed, and not yet made", allowed),
    line("Denied, so do not retry or work around it, and tell the user", denied),
    `The script does not go on. Do what is left ${own ? "of the task" : "in a new one"}, and repeat no change that it made.`,
    await callsOf(run, script),
  ];
  return [{ type: "note", text: text.flat().join("\n"), script }];
}

/** Each call of the script's that was not a successful read. A long list is stored. */
async function callsOf(run: Run, script: string): Promise<string> {
  const lines = [...run.history.conversation.records].flatMap(([id, { intent, result }]) => {
    const call = intent ?? result;
    if (call?.parent !== script || (result?.status === "ok" && result.readOnly)) return [];
    const status = result?.status ?? "unknown";
    const how = { ok: "made", error: "failed", unknown: "outcome unknown", denied: "denied" }[
      status as string
    ];
    return `${id} ${clip(call.tool, 100)} ${clip(stringifyExact(call.args ?? {}), ARGS_CHARS)}: ${how ?? "not made"}`;
  });
  if (lines.length === 0) return "It changed nothing.";
  const list = lines.join("\n");
  const heading = "Its calls, bar reads. Each id names a result that you can read.";
  if (Buffer.byteLength(list) <= run.sizes.storeAboveBytes) return `${heading}\n${list}`;
  await run.journal.putResult(`calls-${script}`, list);
  return `${heading}\n${preview(`calls-${script}`, list, run.sizes)}`;
}
