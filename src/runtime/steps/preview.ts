// What a call to a built-in server would do. A person is shown it, and their approval holds for that alone.
import type { PendingCall } from "../../core/facts.ts";
import { notStarted, type Outcome } from "../../core/outcomes.ts";
import { digest } from "../../platform/paths.ts";
import { demandOf } from "../../policy/file-rules.ts";
import type { Preview } from "../../tool-sdk/builtin-call.ts";
import { dataOf, metaOf } from "./builtin.ts";
import type { Run } from "./run.ts";
import type { Vetted } from "./vet.ts";

/** As things will be once those `ahead` of it have run. A call that would fail has no diff. */
export function previewOf(run: Run, id: string, vetted: Vetted, ahead: Vetted[]) {
  const earlier = ahead.filter(({ tool }) => tool.server.name === vetted.tool.server.name && !tool.readOnly);
  return ask(run, id, vetted, { earlier: earlier.map(changeOf) });
}

/** For a call that a person approved, and that would now do something else. */
export async function outdated(run: Run, id: string, vetted: Vetted): Promise<Outcome | undefined> {
  const approved = run.history.conversation.records.get(id)?.decision?.effect;
  if (!approved || approved === (await ask(run, id, vetted, { again: true })).effect) return undefined;
  // A preview that was cut short says nothing, and the call will not start.
  if (run.signal.aborted) return undefined;
  return notStarted(
    "what this call would do has changed since it was shown for approval",
    "Look at its files again, and then make the call again if it is still right.",
  );
}

const changeOf = ({ tool, args }: Vetted) => ({ tool: tool.name, args });

async function ask(
  run: Run,
  id: string,
  vetted: Vetted,
  more: object,
): Promise<Pick<PendingCall, "diff" | "effect">> {
  const { tool } = vetted;
  const { server } = tool;
  if (!server.builtin || tool.readOnly) return {};
  const call = changeOf(vetted);
  const answer = await run.parts.servers
    .server(server)
    .call("preview", { call, ...more }, { signal: run.signal, meta: metaOf(run, { id }, vetted) });
  const { diff, effect } = ((answer.kind === "result" && dataOf(tool, answer.result)) || {}) as Preview;
  // A note's id is a digest of its text, so it cannot come to mean another.
  if (server.builtin !== "files") return { diff };
  const demand = demandOf({ server, ...call }, () => false);
  return { diff, effect: digest(JSON.stringify([effect, demand?.ofPath && demand.why])) };
}
