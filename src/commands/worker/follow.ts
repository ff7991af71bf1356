// `run` and `resume` on Temporal: submit one run, and show its calls as a worker records them.
import { setTimeout as sleep } from "node:timers/promises";
import { textOf } from "../../core/blocks.ts";
import { ToolhelmError } from "../../core/errors.ts";
import type { AgentEvent, RunResult } from "../../core/events.ts";
import type { Fact } from "../../core/facts.ts";
import type { JsonObject } from "../../core/json.ts";
import { firstLine } from "../../core/text.ts";
import type { CallerHooks, Opening } from "../../runtime/options.ts";
import type { BatchStore } from "../../store/batches.ts";
import type { PostgresStore } from "../../store/postgres-store.ts";
import { storedText } from "../../store/stored-text.ts";
import type { TemporalOptions } from "./sdk.ts";
import { withSubmitter } from "./submit.ts";

const POLL_MS = 250;

export function follow(
  options: TemporalOptions,
  idIn: (store: BatchStore) => Promise<string>,
  drive: Opening & CallerHooks,
): Promise<RunResult> {
  const { signal, approve, elicit, onEvent = () => {}, ...opening } = drive;
  return withSubmitter(options, async (submitter, store) => {
    const id = await idIn(store);
    if (Object.values(opening).some(Boolean) && (await submitter.isRunning(id))) {
      throw new ToolhelmError(
        "usage",
        `Run ${id} is still with the workers, and takes no message or flags until it stops. Resume it with none to wait for it.`,
      );
    }
    const catchUp = await tail(store, id, onEvent);
    onEvent({ type: "start", runId: id });
    const running = submitter.drive(id, { ...opening, signal });
    const over = new AbortController();
    running.finally(() => over.abort()).catch(() => {});
    for (let last = false; !last; await catchUp()) {
      last = await sleep(POLL_MS, false, { signal: over.signal }).catch(() => true);
    }
    return running;
  });
}

/** Gives a function that reports the calls recorded since it last ran. */
async function tail(store: PostgresStore, runId: string, onEvent: (event: AgentEvent) => void) {
  let from = ((await store.ends(runId))?.last.n ?? -1) + 1;
  const argsOf = new Map<string, JsonObject>();
  const tell = async (fact: Fact) => {
    if (fact.type !== "intent" && fact.type !== "result") return;
    const { id, parent, tool, args = argsOf.get(id) ?? {} } = fact;
    if (fact.type === "intent") {
      argsOf.set(id, args);
      return onEvent({ type: "call", id, parent, tool, args });
    }
    argsOf.delete(id);
    const { status, tookMs: ms } = fact;
    const text = (fact.stored && (await storedText(store, runId, id))) || textOf(fact.content);
    onEvent({ type: "result", id, parent, tool, args, status, text, ms, summary: firstLine(text) });
  };
  return async () => {
    for await (const fact of store.read(runId, from)) {
      from = fact.n + 1;
      await tell(fact);
    }
  };
}
